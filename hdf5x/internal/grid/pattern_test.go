package grid

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// points lists the elements of a selection or slab, given each axis's indices.
func points(rank int, indices func(d int) []int) [][]int {
	list := [][]int{{}}
	for d := range rank {
		var longer [][]int
		for _, point := range list {
			for _, x := range indices(d) {
				longer = append(longer, append(slices.Clone(point), x))
			}
		}
		list = longer
	}
	return list
}

func slabPoints(slab Slab) [][]int {
	return points(len(slab), func(d int) (indices []int) {
		for a, i := slab[d], 0; i < a.Count*a.Block; i++ {
			indices = append(indices, a.Start+i/a.Block*a.Stride+i%a.Block)
		}
		return indices
	})
}

func selected(s Selection) [][]int {
	slab := make(Slab, len(s.Count))
	for d := range slab {
		slab[d] = Axis{s.Start[d], s.Stride[d], s.Count[d], 1}
	}
	return slabPoints(slab)
}

func TestPairMatchesListsOfElements(t *testing.T) {
	shapes := [][]int{{24}, {4, 6}, {6, 4}, {1, 4, 6}, {4, 1, 6}, {2, 3, 4}, {24, 1}}
	rapid.Check(t, func(t *rapid.T) {
		number := func(low, high int) int { return rapid.IntRange(low, high).Draw(t, "number") }
		pattern := func() (Pattern, [][]int) {
			var slab Slab
			for _, n := range rapid.SampledFrom(shapes).Draw(t, "shape") {
				block := gcd(n, number(1, 24))
				slab = append(slab, Axis{number(0, 2), block + number(0, 3), n / block, block})
			}
			if number(0, 2) > 0 {
				return Regular(slab), slabPoints(slab)
			}
			allow := func(int) error { return nil }
			boxes, _ := slab.Boxes(allow)
			p, _ := Irregular(rapid.Permutation(boxes).Draw(t, "boxes"), false, allow)
			return p, slabPoints(slab)
		}
		to, targets := pattern()
		from, sources := pattern()
		var s Selection
		for range targets[0] {
			s.Start, s.Count, s.Stride = append(s.Start, number(0, 4)), append(s.Count, number(1, 12)), append(s.Stride, number(1, 4))
		}
		want, got := make(map[int]string), make(map[int]string)
		for at, point := range selected(s) {
			if i := slices.IndexFunc(targets, func(p []int) bool { return slices.Equal(p, point) }); i >= 0 {
				want[at] = fmt.Sprint(sources[i])
			}
		}
		for p := range Pair(s.Packed(), to, from) {
			for _, point := range selected(p.Selection) {
				at := p.At
				for d, x := range point {
					at += (x - p.Start[d]) / p.Stride[d] * p.Steps[d]
				}
				got[at] += fmt.Sprint(point)
			}
		}
		if !maps.Equal(got, want) || len(want) > 0 && !to.Touches(s) {
			t.Fatalf("%v of %v from %v:\n got %v\nwant %v", s, to, from, got, want)
		}
	})
}

func TestPairingManyBlocksKeepsNoListOfThem(t *testing.T) {
	allocations := func(blocks int) float64 {
		p, s := Regular(Slab{{0, 4, blocks, 2}}), Whole([]int{4 * blocks}).Packed()
		return testing.AllocsPerRun(1, func() {
			paired := 0
			for piece := range Pair(s, p, p) {
				paired += piece.Len()
			}
			if paired != 2*blocks {
				t.Errorf("%d blocks pair %d elements", blocks, paired)
			}
		})
	}
	if few, many := allocations(2), allocations(100000); many > few+5 {
		t.Errorf("2 blocks take %v allocations, and 100,000 take %v", few, many)
	}
}
