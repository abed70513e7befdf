package array

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A mapping is one part of a virtual dataset. A fixed mapping has a set size.
// A growing one gets longer with its source. A numbered one has a separate source
// for each block, whose name contains the block's number.
type mapping struct {
	*store.Mapping
	to, from grid.Pattern // from is empty if it is all of the source
	axis     int          // the dimension of to that has no limit, or -1
	numbered bool
}

// names returns the source of one block. In a name, %b is its number.
func (m *mapping) names(block int) (file, dataset string) {
	if !strings.Contains(m.File, "%") && !strings.Contains(m.Dataset, "%") {
		return m.File, m.Dataset
	}
	r := strings.NewReplacer("%%", "%", "%b", strconv.Itoa(block))
	return r.Replace(m.File), r.Replace(m.Dataset)
}

// pattern converts a selection of a dataset of the given shape. An irregular one
// needs memory for each row, so it adds its rows to *rows and checks that total.
func pattern(s store.Selection, dims []int, limit store.Limit, rows *int) (grid.Pattern, error) {
	switch {
	case s.All:
		return grid.Regular(grid.WholeSlab(dims)), nil
	case s.Slab != nil:
		return grid.Regular(s.Slab), nil
	case len(s.Boxes) == 0:
		return grid.Pattern{}, nil
	}
	return grid.Irregular(s.Boxes, s.Points, func(n int) error {
		*rows += min(n, math.MaxInt-*rows)
		return limit.Check(*rows, 64*(1+len(s.Boxes[0].Start)))
	})
}

func (l *layout) checkMappings() (mappings []mapping, err error) {
	rows := 0
	for i := range l.Mappings {
		m := mapping{Mapping: &l.Mappings[i], axis: l.Mappings[i].To.Slab.Unlimited()}
		if m.to, err = pattern(m.To, l.Dims, l.limit(), &rows); err == nil && !m.From.All {
			m.from, err = pattern(m.From, nil, l.limit(), &rows)
		}
		if err != nil {
			return nil, err
		}
		grows := m.From.Slab.Unlimited() >= 0
		if m.numbered = m.axis >= 0 && !grows; !m.to.HasRank(len(l.Dims)) || grows && m.axis < 0 || m.numbered && !m.hasNumber() {
			return nil, fmt.Errorf("the mapping of %s:%s does not fit the virtual dataset", m.File, m.Dataset)
		}
		mappings = append(mappings, m)
	}
	return mappings, nil
}

func (m *mapping) hasNumber() bool {
	file, dataset := m.names(0)
	nextFile, nextDataset := m.names(1)
	return (file != nextFile || dataset != nextDataset) && m.To.Slab[m.axis].Block != math.MaxInt
}

// maxBlocks ends the search for numbered sources, since some names find a file for any number.
const maxBlocks = 1 << 18

// measureSources finds the extent of a virtual dataset. A dimension with no limit
// reaches as far as its longest source does.
func (l *layout) measureSources(depth int, measured shapes) (extent, error) {
	if known := l.extent.Load(); known != nil {
		return *known, nil
	}
	e := extent{slices.Clone(l.Dims), make([]int, len(l.mappings))}
	ends, grows := make([]int, len(l.Dims)), make([]bool, len(l.Dims))
	for i := range l.mappings {
		m := &l.mappings[i]
		for d := range ends {
			if d != m.axis && !m.To.All {
				ends[d] = max(ends[d], m.to.End(d))
			}
		}
		if m.axis < 0 {
			continue
		}
		a := m.To.Slab[m.axis]
		n, err := l.length(m, depth, measured)
		if err != nil {
			return e, err
		}
		if grows[m.axis] = true; n > 0 {
			ends[m.axis], e.blocks[i] = max(ends[m.axis], min(a.At(n-1), math.MaxInt-1)+1), n/a.Block
		}
	}
	for d := range ends {
		if grows[d] {
			e.dims[d] = ends[d]
		}
	}
	if l.live == nil || !slices.Contains(grows, true) {
		l.extent.Store(&e)
	}
	return e, nil
}

// length returns how many indices of its unlimited axis m has sources for.
func (l *layout) length(m *mapping, depth int, measured shapes) (n int, err error) {
	if !m.numbered {
		file, dataset := m.names(0)
		key := sourceKey{l.owner.File.Path, file, dataset}
		if dims, ok := measured[key]; ok {
			n, err = m.available(dims)
			return n, inSource(key, err)
		}
		_, err = l.withSource(file, dataset, depth, func(d *Dataset) error {
			source, err := d.layout()
			if err != nil {
				return err
			}
			e, err := source.measureAt(depth+1, measured)
			if err == nil {
				measured[key] = e.dims
				n, err = m.available(e.dims)
			}
			return err
		})
		return n, err
	}
	for block := range maxBlocks {
		file, dataset := m.names(block)
		if found, err := l.withSource(file, dataset, depth, func(*Dataset) error { return nil }); !found || err != nil {
			return grid.Product(block, m.To.Slab[m.axis].Block), err
		}
	}
	return 0, fmt.Errorf("%s:%s names more than %d sources", m.File, m.Dataset, maxBlocks)
}

// available returns how many indices a growing mapping finds in a source of the given shape.
func (m *mapping) available(dims []int) (int, error) {
	if !m.from.HasRank(len(dims)) {
		return 0, errMisfit(dims)
	}
	d := m.From.Slab.Unlimited()
	return m.From.Slab[d].Before(dims[d]), nil
}

func errMisfit(dims []int) error {
	return fmt.Errorf("its shape %v does not hold what is mapped from it", dims)
}

// block returns the part of the virtual dataset that one numbered source fills.
func (m *mapping) block(i int) grid.Pattern {
	slab := slices.Clone(m.To.Slab)
	a := &slab[m.axis]
	a.Start, a.Count = a.At(grid.Product(i, a.Block)), 1
	return grid.Regular(slab)
}

// pair returns the patterns that pair part of m with a source of the given shape.
// It cuts p short where a growing source ends.
func (m *mapping) pair(p *grid.Placed, part grid.Pattern, dims []int) (to, from grid.Pattern, err error) {
	to, from = part, m.from
	switch {
	case m.From.All:
		whole := grid.WholeSlab(dims)
		// A source that has gained or lost rows keeps its other elements in their order.
		if slab, ok := to.Slab(); ok && len(dims) > 0 && len(dims) <= len(slab) {
			if shape := slab.Shape()[len(slab)-len(dims):]; grid.Product(shape...) == to.Len() && slices.Equal(shape[1:], dims[1:]) {
				whole[0].Block = shape[0]
			}
		}
		from = grid.Regular(whole)
	case m.axis >= 0 && !m.numbered:
		n, err := m.available(dims)
		if err != nil {
			return to, from, err
		}
		*p = p.Below(m.axis, m.To.Slab[m.axis].At(n))
		if grid.Alike(m.To.Slab, m.From.Slab) {
			return to, from, nil
		}
		return grid.Regular(m.To.Slab.Limit(n)), grid.Regular(m.From.Slab.Limit(n)), nil
	}
	if !from.HasRank(len(dims)) || from.Len() != to.Len() {
		err = errMisfit(dims)
	}
	return to, from, err
}
