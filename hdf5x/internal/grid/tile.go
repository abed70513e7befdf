package grid

import (
	"iter"
	"slices"
)

// A Placed is a selection whose elements have places in a flat list.
type Placed struct {
	Selection
	At    int   // the place of the first
	Steps []int // how far each dimension's next index is
}

// Packed places the elements of s side by side, in row-major order.
func (s Selection) Packed() Placed {
	steps, size := make([]int, len(s.Count)), 1
	for d, count := range slices.Backward(s.Count) {
		steps[d], size = size, size*count
	}
	return Placed{s, 0, steps}
}

// Below returns the part of p whose indices in dimension d are less than end.
func (p Placed) Below(d, end int) Placed {
	p.Count = slices.Clone(p.Count)
	p.Count[d] = min(p.Count[d], ceilDiv(max(end-p.Start[d], 0), p.Stride[d]))
	return p
}

// A Tile is the part of a selection that falls in one cell of a regular grid.
type Tile struct {
	Placed       // the part, in the dataset's coordinates
	Origin []int // where the cell starts
}

// Tiles yields a tile for each cell of the given shape that p touches, in
// row-major order. The caller may keep the tiles.
func (p Placed) Tiles(shape []int) iter.Seq[Tile] {
	return func(yield func(Tile) bool) {
		for tiler := p.Tiler(shape); tiler.More() && yield(tiler.Next()); {
		}
	}
}

// Tiles is [Placed.Tiles] for packed elements.
func (s Selection) Tiles(shape []int) iter.Seq[Tile] { return s.Packed().Tiles(shape) }

// A Tiler hands out the same tiles as [Placed.Tiles], on request.
type Tiler struct {
	whole Placed
	shape []int
	first []int // where the next tile starts in whole; nil at its origin
	done  bool
}

// Tiler returns a Tiler for cells of the given shape.
func (p Placed) Tiler(shape []int) Tiler { return Tiler{whole: p, shape: shape, done: p.Len() == 0} }

// More reports whether there is a next tile.
func (r *Tiler) More() bool { return !r.done }

// Next returns the next tile.
func (r *Tiler) Next() Tile {
	s, rank := &r.whole, len(r.shape)
	all := make([]int, 4*rank)
	part := func(i int) []int { return all[i*rank : (i+1)*rank : (i+1)*rank] }
	t := Tile{Placed{Selection{part(0), part(1), s.Stride}, s.At, s.Steps}, part(2)}
	if r.first == nil {
		r.first = part(3)
	}
	for d, first := range r.first {
		t.Start[d] = s.Start[d] + first*s.Stride[d]
		into := t.Start[d] % r.shape[d]
		t.Origin[d] = t.Start[d] - into
		t.Count[d] = min(s.Count[d]-first, ceilDiv(r.shape[d]-into, s.Stride[d]))
		t.At += first * s.Steps[d]
	}
	for d := rank - 1; d >= 0; d-- {
		if r.first[d] += t.Count[d]; r.first[d] < s.Count[d] {
			return t
		}
		r.first[d] = 0
	}
	r.done = true
	return t
}

// Covers reports whether t is all of its cell, or all of that which lies before ends.
func (t Tile) Covers(shape, ends []int) bool {
	for d, n := range t.Count {
		if n != shape[d] && (t.Start[d] != t.Origin[d] || t.Start[d]+n != ends[d]) {
			return false
		}
	}
	return true
}

// Spread copies t's elements, of the given size, from packed to their places in its cell.
func (t Tile) Spread(cell, packed []byte, shape []int, size int) {
	t.Placed = t.Packed()
	for run := range t.Runs(shape) {
		from := packed[run.At*size : (run.At+run.Len)*size]
		if run.Step == 1 {
			copy(cell[run.From*size:], from)
			continue
		}
		for i := range run.Len {
			copy(cell[(run.From+i*run.Step)*size:], from[i*size:(i+1)*size])
		}
	}
}

// Gather copies t's elements from their places in list to packed. Each takes per values.
func Gather[T any](t Tile, packed, list []T, per int) {
	for run := range t.Runs(nil) {
		copy(packed[run.From*per:], list[run.At*per:(run.At+run.Len)*per])
	}
}

// A Run pairs Len elements of a tile's buffer, Step apart from From, with
// consecutive elements of the list, from At.
type Run struct {
	From, Step, At, Len int
}

// Runs yields the tile's elements in as few runs as it can. The buffer holds
// the whole cell of the given shape or, if shape is nil, the tile's elements
// alone.
func (t Tile) Runs(shape []int) iter.Seq[Run] {
	return func(yield func(Run) bool) {
		type axis struct{ count, fromStep, atStep, index int }
		outer := make([]axis, 0, 4) // innermost first
		run := Run{Step: 1, At: t.At, Len: 1}
		fromSize := 1
		for d, count := range slices.Backward(t.Count) {
			a := axis{count: count, fromStep: fromSize, atStep: t.Steps[d]}
			if shape != nil {
				run.From += (t.Start[d] - t.Origin[d]) * fromSize
				a.fromStep *= t.Stride[d]
				fromSize *= shape[d]
			} else {
				fromSize *= count
			}
			joins := len(outer) == 0 && a.atStep == run.Len
			switch {
			case count == 1:
			case joins && run.Len == 1:
				run.Step, run.Len = a.fromStep, count
			case joins && a.fromStep == run.Len*run.Step:
				run.Len *= count
			default:
				outer = append(outer, a)
			}
		}
	next:
		for yield(run) {
			for i := range outer {
				a := &outer[i]
				run.From += a.fromStep
				run.At += a.atStep
				if a.index++; a.index < a.count {
					continue next
				}
				a.index = 0
				run.From -= a.count * a.fromStep
				run.At -= a.count * a.atStep
			}
			return
		}
	}
}

// Span reports whether the tile's elements are consecutive in the list,
// and where they start.
func (t Tile) Span() (at int, ok bool) {
	for run := range t.Runs(nil) {
		return run.At, run.Len == t.Len()
	}
	return 0, false
}
