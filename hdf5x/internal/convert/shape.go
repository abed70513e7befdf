package convert

import (
	"fmt"
	"math"
	"reflect"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
)

// shaped converts a block of elements with the given dimensions to or from g.
// The inner slices and arrays of g take the last dimensions, and the
// outermost takes all that remain, so a single slice is flat.
func (c compiler) shaped(elem *dtype.Type, dims []int, g reflect.Type) (*plan, error) {
	if isAny(g) && !c.encode {
		return c.intoInterface(g, elem, func(g reflect.Type) (*plan, error) { return c.layers(elem, dims, slicesOf(g, len(dims))) })
	}
	depth := rank(elem, g)
	switch {
	case depth <= 0 && grid.Product(dims...) == 1:
		return c.layers(elem, nil, g)
	case depth <= 0 || depth > max(len(dims), 1):
		return nil, c.mismatch(fmt.Sprintf("%v of shape %v", elem, dims), g)
	}
	inner := len(dims) - depth + 1
	return c.layers(elem, append([]int{grid.Product(dims[:inner]...)}, dims[inner:]...), g)
}

// rank returns how many of the nested slices and arrays of g are left for
// dimensions, once one value of type t has taken those that it fills.
func rank(t *dtype.Type, g reflect.Type) int {
	leaf, depth := leafOf(g)
	filled := 0
	for ; t.Class == dtype.Sequence || t.Class == dtype.Array; t = t.Base {
		filled += max(len(t.Dims), 1)
	}
	switch {
	case isAny(leaf) && !t.IsNewReference(): // an interface takes a whole value
		return depth
	case t.Class == dtype.Opaque && leaf.Kind() != reflect.String:
		filled++
	}
	return depth - filled
}

// leafOf returns what the nested slices and arrays of g hold, and how many there are.
func leafOf(g reflect.Type) (leaf reflect.Type, depth int) {
	for ; isList(g) && depth <= dtype.MaxRank+dtype.MaxDepth; depth++ { // g may be recursive
		g = g.Elem()
	}
	return g, depth
}

// layers converts elements to or from one slice or array for each dimension.
func (c compiler) layers(elem *dtype.Type, dims []int, g reflect.Type) (*plan, error) {
	if len(dims) == 0 {
		return c.plan(elem, g, c.encode)
	}
	inner, err := c.layers(elem, dims[1:], g.Elem())
	if err != nil {
		return nil, err
	}
	return c.layer(g, dims[0], inner)
}

// layer converts count adjacent values to or from the slice or array g.
func (c compiler) layer(g reflect.Type, count int, inner *plan) (*plan, error) {
	p := &plan{fileSize: grid.Product(count, inner.fileSize), mem: g}
	switch {
	case g.Kind() == reflect.Slice:
		p.run = func(j *job, file, mem column, n int) error {
			if !j.encode {
				if err := makeSlices(j, g, mem, n, func(int) int { return count }); err != nil {
					return err
				}
			}
			for i := range n {
				s := (*sliceHeader)(mem.at(i))
				if s.len != count {
					return fmt.Errorf("a slice has %d elements where the shape requires %d", s.len, count)
				}
				if err := inner.packed(j, file.at(i), s.data, count); err != nil {
					return err
				}
			}
			return nil
		}
	case g.Len() != count:
		return nil, c.mismatch(fmt.Sprintf("%d elements", count), g)
	case inner.direct:
		return verbatim(p.fileSize, g), nil
	default:
		p.certain = inner.certain
		p.run = func(j *job, file, mem column, n int) error {
			for i := range n {
				if err := inner.packed(j, file.at(i), mem.at(i), count); err != nil {
					return err
				}
			}
			return nil
		}
	}
	return p, nil
}

// makeSlices sets n slices of type g to new parts of one allocation.
func makeSlices(j *job, g reflect.Type, mem column, n int, length func(i int) int) error {
	total := 0
	for i := range n {
		total += min(length(i), math.MaxInt-total)
	}
	values, err := j.newValues(g.Elem(), total)
	if err != nil {
		return err
	}
	next := 0
	for i := range n {
		s := sliceHeader{values.base, length(i), length(i)}
		if s.len > 0 {
			s.data = values.at(next)
		}
		*(*sliceHeader)(mem.at(i)) = s
		next += s.len
	}
	return nil
}

// sequence converts between a variable-length sequence and a slice.
func (c compiler) sequence(t *dtype.Type, g reflect.Type) (*plan, error) {
	if t.IsReferenceSequence() {
		return nil, dtype.ErrReferenceSequence
	}
	if g.Kind() != reflect.Slice {
		return nil, c.mismatch(t, g)
	}
	inner, err := c.compile(t.Base, g.Elem())
	if err != nil {
		return nil, err
	}
	if !c.encode {
		return heapSequence(t, g, inner), nil
	}
	return &plan{fileSize: t.Size, mem: g, run: func(j *job, file, mem column, n int) error {
		for i := range n {
			s := (*sliceHeader)(mem.at(i))
			if s.len == 0 {
				continue
			}
			elements := j.pinned(s.len * inner.fileSize)
			storeSequence(file.at(i), s.len, elements)
			if err := inner.packed(j, pointerTo(elements), s.data, s.len); err != nil {
				return err
			}
		}
		return nil
	}}, nil
}

// heapSequence decodes sequences, whose elements inner decodes.
func heapSequence(t *dtype.Type, g reflect.Type, inner *plan) *plan {
	return &plan{fileSize: t.Size, mem: g, run: func(j *job, file, mem column, n int) error {
		// No length is believed until its object has been found.
		var batch [64][]byte
		for done, count := 0, 0; done < n; done += count {
			size := 0
			for count = 0; count < len(batch) && done+count < n && size < slabSize; count++ {
				object, err := j.objects.Object(file.bytes(done+count, t.Size), inner.fileSize)
				if err != nil {
					return err
				}
				batch[count], size = object, size+len(object)
			}
			if err := makeSlices(j, g, mem.from(done), count, func(i int) int { return len(batch[i]) / inner.fileSize }); err != nil {
				return err
			}
			for i, object := range batch[:count] {
				s := (*sliceHeader)(mem.at(done + i))
				if err := inner.packed(j, pointerTo(object), s.data, s.len); err != nil {
					return err
				}
			}
		}
		return nil
	}}
}
