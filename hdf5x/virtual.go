package hdf5x

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A Source gives a virtual dataset some of its elements.
//
// One Source can stand for a numbered series of datasets. Put %b in File or Dataset,
// and give To a Count that is [Unlimited]. Block n of To then comes from the source
// whose name has n in place of %b. A percent sign is written %%.
type Source struct {
	File    string // empty for the virtual dataset's own file; a relative name starts from that file's folder
	Dataset string // the path from that file's root

	From Slab // the part of the source to show
	To   Slab // where it appears; it has as many elements, which are paired in row-major order
}

// A Slab is a regular part of a dataset. In each dimension it takes Count blocks
// of Block elements, Stride apart, from Start. One Count may be [Unlimited].
//
// A nil Start is the origin, a nil Block is single elements, and a nil Stride
// leaves no gaps. The zero Slab is the whole dataset.
type Slab struct{ Start, Count, Stride, Block []int }

// Virtual makes [CreateDataset] create a dataset that stores nothing, and shows
// the elements of others. Those need not exist yet. Where there is no source, it
// has its fill value. To read a source in another file, open this one with [AllowFolder].
func Virtual(sources ...Source) DatasetOption {
	mappings := make([]store.Mapping, len(sources))
	var refusal error
	for i, s := range sources {
		from, fromErr := s.From.selection()
		to, toErr := s.To.selection()
		mappings[i] = store.Mapping{File: cmp.Or(s.File, "."), Dataset: s.Dataset, From: from, To: to}
		if err := cmp.Or(fromErr, toErr, store.CheckStored(mappings[i].File, s.Dataset)); err != nil && refusal == nil {
			refusal = fmt.Errorf("source %d: %w", i, err)
		}
	}
	return func(o *datasetOptions) { o.Mappings = func() ([]store.Mapping, error) { return mappings, refusal } }
}

func (s Slab) selection() (store.Selection, error) {
	rank := len(s.Count)
	for _, list := range [][]int{s.Start, s.Stride, s.Block} {
		if len(list) != 0 && len(list) != rank || rank > dtype.MaxRank {
			return store.Selection{}, errors.New("a slab needs a Count for each dimension, and lists of one length")
		}
	}
	var slab grid.Slab
	for d, count := range s.Count {
		or := func(list []int, otherwise int) int {
			if len(list) == 0 {
				return otherwise
			}
			return list[d]
		}
		a := grid.Axis{Start: or(s.Start, 0), Count: count, Block: or(s.Block, 1)}
		if a.Stride = or(s.Stride, a.Block); count == Unlimited {
			a.Count = math.MaxInt
		}
		if a.Start < 0 || a.Count < 1 || a.Block < 1 || a.Stride < a.Block || count != Unlimited && a.End() > 1<<60 {
			return store.Selection{}, fmt.Errorf("the slab %+v is empty, out of range, or overlaps itself", s)
		}
		slab = append(slab, a)
	}
	return store.Selection{All: rank == 0, Slab: slab}, nil
}
