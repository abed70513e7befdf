package grid

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// coordinates returns the index of element i in an array of the given shape.
func coordinates(i int, shape []int) []int {
	index := make([]int, len(shape))
	for d, size := range slices.Backward(shape) {
		index[d], i = i%size, i/size
	}
	return index
}

// element returns the dataset coordinates of the selection's element i.
func (s Selection) element(i int) []int {
	index := coordinates(i, s.Count)
	for d := range index {
		index[d] = s.Start[d] + index[d]*s.Stride[d]
	}
	return index
}

func drawSelection(t *rapid.T) (s Selection, shape []int) {
	for range rapid.IntRange(0, 4).Draw(t, "rank") {
		s.Start = append(s.Start, rapid.IntRange(0, 5).Draw(t, "start"))
		s.Count = append(s.Count, rapid.IntRange(0, 6).Draw(t, "count"))
		s.Stride = append(s.Stride, rapid.IntRange(1, 5).Draw(t, "stride"))
		shape = append(shape, rapid.IntRange(1, 7).Draw(t, "cell"))
	}
	return s, shape
}

func TestRunsVisitEachElementOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, shape := drawSelection(t)
		inCell, packed, tiles := make([]int, s.Len()), make([]int, s.Len()), 0
		for tile := range s.Tiles(shape) {
			tiles++
			for run := range tile.Runs(shape) {
				for i := range run.Len {
					got := coordinates(run.From+i*run.Step, shape)
					for d := range got {
						got[d] += tile.Origin[d]
					}
					if want := s.element(run.At + i); !slices.Equal(got, want) {
						t.Fatalf("element %d comes from %v, want %v", run.At+i, got, want)
					}
					inCell[run.At+i]++
				}
			}
			for run := range tile.Runs(nil) {
				for i := range run.Len {
					if got, want := tile.element(run.From+i*run.Step), s.element(run.At+i); !slices.Equal(got, want) {
						t.Fatalf("packed element %d comes from %v, want %v", run.At+i, got, want)
					}
					packed[run.At+i]++
				}
			}
		}
		if once := slices.Repeat([]int{1}, s.Len()); !slices.Equal(inCell, once) || !slices.Equal(packed, once) {
			t.Fatalf("visits: %v and %v", inCell, packed)
		}
		if got := s.Cells(shape); got != tiles {
			t.Fatalf("Cells is %d, but there are %d tiles", got, tiles)
		}
	})
}

func TestBlocksAreBoundedAndAligned(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, unit := drawSelection(t)
		limit := rapid.IntRange(1, 300).Draw(t, "limit")
		shape := s.Block(unit, limit)
		for d := range shape {
			if shape[d]%unit[d] != 0 {
				t.Fatalf("block %v cuts the unit %v", shape, unit)
			}
		}
		for tile := range s.Tiles(shape) {
			if tile.Len() > max(limit, Product(unit...)) {
				t.Fatalf("block %v holds %d elements", shape, tile.Len())
			}
		}
		next := 0
		for tile := range s.Tiles(s.Block(nil, limit)) {
			if at, ok := tile.Span(); !ok || at != next {
				t.Fatalf("block %v is not the span from %d", tile, next)
			}
			next += tile.Len()
		}
	})
}

func TestSelectRefusesWhatDoesNotFit(t *testing.T) {
	for _, c := range []struct{ start, count, stride []int }{
		{start: []int{0}},
		{start: []int{-1, 0}},
		{start: []int{5, 0}},
		{count: []int{5, 1}},
		{count: []int{1, -1}},
		{stride: []int{0, 1}},
		{start: []int{1, 0}, count: []int{math.MaxInt, 1}},
		{count: []int{2, 1}, stride: []int{math.MaxInt, 1}},
	} {
		if s, err := Select([]int{4, 6}, c.start, c.count, c.stride); err == nil {
			t.Errorf("%v selects %v", c, s)
		}
	}
}

func TestDefaultChunk(t *testing.T) {
	for _, c := range []struct{ dims, maxDims, want []int }{
		{[]int{10, 3}, []int{10, 3}, []int{10, 3}},
		{[]int{1 << 20, 4}, []int{1 << 20, 4}, []int{1 << 14, 4}},
		{[]int{4096, 4096}, []int{4096, 4096}, []int{256, 256}},
		{[]int{0, 4}, []int{-1, 4}, []int{2048, 4}},
		{[]int{0}, []int{100}, []int{100}},
		{[]int{900, 256, 256}, []int{-1, 256, 256}, []int{1, 256, 256}},
		{[]int{math.MaxInt, math.MaxInt}, []int{math.MaxInt, math.MaxInt}, []int{256, 256}},
	} {
		if got := Chunk(c.dims, c.maxDims, 8, false); !slices.Equal(got, c.want) {
			t.Errorf("Chunk(%v, %v) = %v, want %v", c.dims, c.maxDims, got, c.want)
		}
	}
}
