package grid

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// An index of the source that the selection needs is never left out.
func TestProjectionHoldsEveryPairedElement(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const size = 80
		number := func(low, high int) int { return rapid.IntRange(low, high).Draw(t, "number") }
		axis := func() (a Axis, indices []int) {
			a = Axis{Start: number(0, 5), Block: rapid.SampledFrom([]int{1, 2, 3, 12}).Draw(t, "block")}
			a.Count, a.Stride = 12/a.Block, a.Block+number(0, 3)
			for i := range 12 {
				indices = append(indices, a.Start+i/a.Block*a.Stride+i%a.Block)
			}
			return a, indices
		}
		takes := func(s Selection, d, index int) bool {
			steps := (index - s.Start[d]) / s.Stride[d]
			return index >= s.Start[d] && steps < s.Count[d] && s.Start[d]+steps*s.Stride[d] == index
		}
		to, virtual := axis()
		from, source := axis()
		s := Selection{[]int{number(0, 30)}, []int{number(1, 9)}, []int{number(1, 5)}}
		part := Slab{to}.Project(s, Slab{{7, 1, 1, 1}, from}, []int{size, size})
		needed := 0
		for i, index := range virtual {
			if takes(s, 0, index) {
				if needed++; !takes(part, 0, 7) || !takes(part, 1, source[i]) || !(Slab{to}).Touches(s) {
					t.Fatalf("%v lacks %d", part, source[i])
				}
			}
		}
		if to.solid() && from.solid() && needed > 0 && !slices.Equal(part.Count, []int{1, needed}) {
			t.Fatalf("%v has more than the %d that are needed", part, needed)
		}
	})
}
