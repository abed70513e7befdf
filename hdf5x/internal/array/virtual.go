package array

import (
	"errors"
	"iter"
	"math/bits"
	"reflect"

	"github.com/safehandle/safehandle/hdf5x/internal/grid"
)

// Unless mappings overlap, each level of a virtual dataset asks for an element once.
// Overlaps multiply that work, again at each level of nesting, so a read has a bound.
const (
	mostRepeats  = 64 // for each element that is read
	spareRepeats = 1 << 14
)

var errRepeats = errors.New("the virtual dataset maps the same elements many times over")

// pass counts n elements that a virtual dataset asks of a source.
func (r *reader[T]) pass(n int) error {
	if *r.repeats -= n; *r.repeats < 0 {
		return errRepeats
	}
	return nil
}

// readSources reads part of a virtual dataset. Each source is converted from its
// own type, and the elements that none has given get the fill value.
func (r *reader[T]) readSources(p grid.Placed) (err error) {
	whole := grid.Tile{Placed: p}
	at, together := whole.Span()
	if r.depth == 0 {
		r.repeats = new(min(grid.Product(p.Len(), mostRepeats), 1<<62) + spareRepeats)
	}
	dst := r.dst
	defer func() { r.dst = dst }()
	if together {
		r.dst = r.values(at, p.Len())
	} else {
		if r.dst, err = r.allocate(p.Len()); err != nil {
			return err
		}
		defer r.allowance.Add(int64(len(r.dst)) * int64(reflect.TypeFor[T]().Size())) // it is garbage by then
	}
	if err := r.assemble(p.Packed()); err != nil || together {
		return err
	}
	for run := range whole.Runs(nil) {
		copy(dst[run.At*r.per:], r.values(run.From, run.Len))
	}
	return nil
}

// assemble fills all of dst.
func (r *reader[T]) assemble(p grid.Placed) error {
	given := make(bitmap, p.Len()/64+1)
	for i := range r.mappings {
		m := &r.mappings[i]
		first, end := 0, 1
		if m.numbered {
			a := m.To.Slab[m.axis]
			first, end = a.Before(p.Start[m.axis])/a.Block, min(a.Before(p.Last(m.axis))/a.Block+1, r.blocks[i])
		}
		for block := first; block < end; block++ {
			to := m.to
			if m.numbered {
				to = m.block(block)
			}
			if !to.Touches(p.Selection) {
				continue
			}
			file, dataset := m.names(block)
			found, err := r.withSource(file, dataset, r.depth, func(d *Dataset) error { return r.readSource(d, m, to, p, given) })
			if err == nil && !found {
				err = r.pass(1)
			}
			if err != nil {
				return err
			}
		}
	}
	j := getJob()
	defer j.release()
	for at, n := range given.gaps(p.Len()) {
		if err := r.fill(j, at, n); err != nil {
			return err
		}
	}
	return nil
}

// readSource reads the elements of p that lie in one part of a mapping.
func (r *reader[T]) readSource(d *Dataset, m *mapping, part grid.Pattern, p grid.Placed, given bitmap) error {
	source, err := newReader(d, r)
	if err != nil {
		return err
	}
	to, from, err := m.pair(&p, part, source.dims)
	if err != nil {
		return err
	}
	for piece := range grid.Pair(p, to, from) {
		if !piece.Within(source.dims) {
			return errMisfit(source.dims)
		}
		if err := r.pass(piece.Len()); err != nil {
			return err
		}
		if err := source.read(piece); err != nil {
			return err
		}
		for run := range (grid.Tile{Placed: piece}).Runs(nil) {
			given.set(run.At, run.Len)
		}
	}
	return nil
}

// A bitmap is a set of places in a slice.
type bitmap []uint64

func (b bitmap) set(at, n int) {
	for n > 0 {
		taken := min(n, 64-at%64)
		b[at/64] |= ^uint64(0) >> (64 - taken) << (at % 64)
		at, n = at+taken, n-taken
	}
}

// gaps yields the start and the length of each run of places below end that are not set.
func (b bitmap) gaps(end int) iter.Seq2[int, int] {
	// next finds the first place from at whose bit is not that of skip.
	next := func(at int, skip uint64) int {
		for ; at < end; at += 64 - at%64 {
			if word := (b[at/64] ^ skip) >> (at % 64); word != 0 {
				return min(at+bits.TrailingZeros64(word), end)
			}
		}
		return end
	}
	return func(yield func(int, int) bool) {
		for at := next(0, ^uint64(0)); at < end; {
			stop := next(at, 0)
			if !yield(at, stop-at) {
				return
			}
			at = next(stop, ^uint64(0))
		}
	}
}
