package array

import (
	"errors"
	"fmt"
	"math"

	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// planVirtual completes the plan of a virtual dataset.
func (o *Options) planVirtual(c *store.NewDataset) (err error) {
	if c.Filters != nil || o.Chunk != nil || o.Null {
		return errors.New("a virtual dataset can have no chunks or filters, and cannot be null")
	}
	if c.Mappings, err = o.Mappings(); err != nil {
		return err
	}
	c.Virtual = true
	for i, m := range c.Mappings {
		fits := m.To.All || len(m.To.Slab) == len(c.Dims)
		for d := 0; fits && d < len(m.To.Slab); d++ {
			if a := m.To.Slab[d]; a.Count == math.MaxInt {
				fits = c.MaxDims[d] == store.Unlimited
			} else {
				fits = a.End() <= c.Dims[d]
			}
		}
		if !fits {
			return fmt.Errorf("source %d does not fit the shape %v, whose maximum is %v", i, c.Dims, c.MaxDims)
		}
	}
	return nil
}
