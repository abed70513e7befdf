package grid

import (
	"cmp"
	"iter"
	"slices"
	"sort"
)

// A Pattern is any part of a dataset, with its elements in an order. Virtual
// datasets and regions pair the elements of two patterns, first with first.
type Pattern struct {
	parts []part // of one rank; each in row-major order
	size  int
}

type part struct {
	Slab
	before int // elements in the parts before it
}

// Regular returns the pattern of a slab.
func Regular(slab Slab) Pattern { return Pattern{[]part{{slab, 0}}, Product(slab.Shape()...)} }

// Irregular returns the pattern of some boxes, in row-major order unless they
// are points. It asks allow before it allocates room for their rows.
func Irregular(boxes []Box, points bool, allow func(rows int) error) (p Pattern, err error) {
	rows := 0
	for _, box := range boxes {
		rows = sum(rows, Product(box.Count[:max(len(box.Count)-1, 0)]...))
	}
	if err := allow(rows); err != nil {
		return p, err
	}
	for _, box := range boxes {
		row := slices.Repeat([]int{1}, len(box.Count))
		if last := len(row) - 1; last >= 0 {
			row[last] = box.Count[last]
		}
		for t := range Whole(box.Count).Tiles(row) {
			slab := WholeSlab(row)
			for d := range slab {
				slab[d].Start = box.Start[d] + t.Start[d]
			}
			p.parts = append(p.parts, part{Slab: slab})
		}
	}
	if !points {
		slices.SortFunc(p.parts, func(a, b part) int {
			return slices.CompareFunc(a.Slab, b.Slab, func(x, y Axis) int { return cmp.Compare(x.Start, y.Start) })
		})
	}
	for i, row := range p.parts {
		p.parts[i].before, p.size = p.size, sum(p.size, Product(row.Shape()...))
	}
	return p, nil
}

// Len returns how many elements p has, or math.MaxInt.
func (p Pattern) Len() int { return p.size }

// Slab returns p as a slab, if it is one.
func (p Pattern) Slab() (Slab, bool) {
	if len(p.parts) != 1 {
		return nil, false
	}
	return p.parts[0].Slab, true
}

// HasRank reports whether p could be part of a dataset of that rank.
func (p Pattern) HasRank(rank int) bool { return len(p.parts) == 0 || len(p.parts[0].Slab) == rank }

// End returns the index after p's last in dimension d.
func (p Pattern) End(d int) (end int) {
	for _, b := range p.parts {
		end = max(end, b.Slab[d].End())
	}
	return end
}

// Touches reports whether s, which has p's rank, may take any of p's elements.
func (p Pattern) Touches(s Selection) bool {
	return slices.ContainsFunc(p.parts, func(b part) bool {
		for d, a := range b.Slab {
			if a.Before(s.Start[d]) == a.Before(s.Last(d)+1) {
				return false
			}
		}
		return true
	})
}

// Pair finds the elements of to that s selects. The partner of the n'th element of to
// is the n'th of from. Pair yields the partners, each with the place in the list that
// s gives its element. Elements with no partner are left out.
//
// s has the rank of to. Unless both are [Alike] slabs, neither pattern is unlimited.
// What is yielded is valid until the next.
func Pair(s Placed, to, from Pattern) iter.Seq[Placed] {
	return func(yield func(Placed) bool) {
		if s.Len() == 0 || from.size == 0 {
			return
		}
		target, isSlab := to.Slab()
		source, alsoSlab := from.Slab()
		if isSlab && alsoSlab && Alike(target, source) {
			pairAxes(s, target, source, yield)
			return
		}
		for _, b := range to.parts {
			if !pairAxes(s, b.Slab, WholeSlab(b.Shape()), func(p Placed) bool { return from.locateRows(p, b, yield) }) {
				return
			}
		}
	}
}

// long returns the dimensions along which a slab has other than one index.
func (b Slab) long() (dims []int) {
	for d, a := range b {
		if a.Len() != 1 {
			dims = append(dims, d)
		}
	}
	return dims
}

// Alike reports whether two slabs have one shape, apart from lengths of one.
// Their elements then pair up along each axis on its own.
func Alike(a, b Slab) bool {
	return slices.EqualFunc(a.long(), b.long(), func(i, k int) bool { return a[i].Len() == b[k].Len() })
}

// A leg is evenly spaced indices of one dimension, on both sides of a pairing.
type leg struct {
	count         int
	at, step      int // among those that the selection takes
	start, stride int // in the source
}

// An axisPair is one dimension of a selection, and the two axes that are paired along it.
type axisPair struct {
	s              *Selection
	to, from       Axis
	toDim, fromDim int
}

// legFrom returns the first leg at or after the k'th index that the selection takes.
// Legs are found one at a time, because a mapping can have one for every few elements.
func (a *axisPair) legFrom(k int) (l leg, found bool) {
	start, stride, count := a.s.Start[a.toDim], a.s.Stride[a.toDim], a.s.Count[a.toDim]
	for k < count {
		x := start + k*stride
		i := a.to.Before(x)
		if i >= a.to.Len() {
			break
		}
		if next := a.to.At(i); next != x {
			k = ceilDiv(next-start, stride)
			continue
		}
		n, toStep := a.to.even(i)
		m, fromStep := a.from.even(i)
		common := gcd(toStep, stride)
		l = leg{at: k, step: toStep / common, start: a.from.At(i), stride: Product(fromStep, stride/common)}
		l.count = min(ceilDiv(min(n, m), stride/common), ceilDiv(count-k, l.step))
		if l.count == 1 {
			l.step, l.stride = 1, 1
		}
		return l, true
	}
	return leg{}, false
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// pairAxes is Pair for slabs that are Alike.
func pairAxes(s Placed, to, from Slab, yield func(Placed) bool) bool {
	p := Placed{Selection: Whole(slices.Repeat([]int{1}, len(from))), Steps: make([]int, len(from))}
	for d, a := range from {
		p.Start[d] = a.Start
	}
	var axes []axisPair
	partners := from.long()
	for d, a := range to {
		pair := axisPair{s: &s.Selection, to: a, from: a, toDim: d}
		if a.Len() != 1 {
			pair.fromDim = partners[len(axes)]
			pair.from = from[pair.fromDim]
		}
		switch first, found := pair.legFrom(0); {
		case !found:
			return true
		case a.Len() == 1:
			p.At += first.at * s.Steps[d]
		default:
			axes = append(axes, pair)
		}
	}
	var each func(axes []axisPair, at int) bool
	each = func(axes []axisPair, at int) bool {
		if len(axes) == 0 {
			p.At = at
			return yield(p)
		}
		a := &axes[0]
		d, step := a.fromDim, s.Steps[a.toDim]
		for l, found := a.legFrom(0); found; l, found = a.legFrom(l.at + (l.count-1)*l.step + 1) {
			p.Start[d], p.Count[d], p.Stride[d], p.Steps[d] = l.start, l.count, l.stride, l.step*step
			if !each(axes[1:], at+l.at*step) {
				return false
			}
		}
		return true
	}
	return each(axes, p.At)
}

// locateRows yields the partners in p of the elements of b that are numbered
// by ordinals along its axes.
func (p Pattern) locateRows(ordinals Placed, b part, yield func(Placed) bool) bool {
	for run := range (Tile{ordinals, make([]int, len(b.Slab))}).Runs(b.Shape()) {
		for i := sum(b.before, run.From); run.Len > 0 && i < p.size; {
			row := p.locate(i, run)
			if !yield(row) {
				return false
			}
			i, run.At, run.Len = sum(i, Product(row.Len(), run.Step)), run.At+row.Len(), run.Len-row.Len()
		}
	}
	return true
}

// locate returns as much of a run, which starts at p's i'th element, as lies in one row.
func (p Pattern) locate(i int, run Run) Placed {
	b := p.parts[sort.Search(len(p.parts), func(k int) bool { return p.parts[k].before > i })-1]
	ones := slices.Repeat([]int{1}, len(b.Slab))
	row := Placed{Whole(ones), run.At, ones}
	i -= b.before
	for d, a := range slices.Backward(b.Slab) {
		row.Start[d] = a.At(i % a.Len())
		if n, step := a.even(i % a.Len()); d == len(b.Slab)-1 && run.Len > 1 && n > run.Step {
			row.Count[d], row.Stride[d] = min(ceilDiv(n, run.Step), run.Len), Product(step, run.Step)
		}
		i /= a.Len()
	}
	return row
}
