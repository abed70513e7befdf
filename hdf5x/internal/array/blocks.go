package array

import (
	"cmp"
	"fmt"
	"iter"
	"reflect"

	"github.com/safehandle/safehandle/hdf5x/internal/grid"
)

// Blocks cuts a dataset into parts that follow its chunks.
type Blocks struct {
	Whole grid.Selection
	Per   int // values for each element
	chunk []int
	limit int
}

// Cut plans blocks of up to size elements, to be read as T. Zero means about 8 MiB.
func Cut[T any](d *Dataset, size int) (Blocks, error) {
	if size < 0 {
		return Blocks{}, fmt.Errorf("the block size %d is negative", size)
	}
	r, whole, err := selectPart[T](d, nil, nil, nil)
	if err != nil {
		return Blocks{}, err
	}
	valueSize := max(r.Type.Size, grid.Product(r.per, int(reflect.TypeFor[T]().Size())))
	b := Blocks{whole, r.per, r.Chunk, cmp.Or(size, max(int(min(8<<20, r.limit()))/valueSize, 1))}
	return b, r.limit().Check(min(b.limit, whole.Len()), valueSize)
}

// All yields the blocks.
func (b Blocks) All() iter.Seq[grid.Selection] {
	return func(yield func(grid.Selection) bool) {
		for chunks := range b.Whole.Tiles(b.Whole.Block(b.chunk, b.limit)) {
			// This cuts further only where one chunk is over the limit.
			for part := range chunks.Tiles(chunks.Block(nil, b.limit)) {
				if !yield(part.Selection) {
					return
				}
			}
		}
	}
}
