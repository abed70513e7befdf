package grid

import "slices"

const (
	// A default chunk fits libhdf5's default cache of 1 MiB, which other
	// readers rely on, and is long enough to compress well.
	chunkBytes = 512 << 10
	// A chunk takes its full size in the file, so a dataset that may never
	// grow far gets smaller ones.
	growingChunkBytes = 64 << 10
	// Each Flush deflates the last chunk again, however little was added to it.
	growingDeflatedBytes = 16 << 10
)

// Chunk returns a default chunk shape for a dataset that may reach maxDims,
// where a negative size has no limit. Elements take size bytes.
func Chunk(dims, maxDims []int, size int, deflated bool) []int {
	growing := growingChunkBytes
	if deflated {
		growing = growingDeflatedBytes
	}
	shape := make([]int, len(dims))
	for d := range shape {
		shape[d] = max(dims[d], 1)
	}
	// Leave room along the dimensions that can grow.
	for grew := true; grew; {
		grew = false
		for d, limit := range maxDims {
			if (limit < 0 || shape[d] < limit) && Product(Product(shape...), size, 2) <= growing {
				shape[d], grew = 2*shape[d], true
				if limit >= 0 {
					shape[d] = min(shape[d], limit)
				}
			}
		}
	}
	for Product(Product(shape...), size) > chunkBytes && slices.Max(shape) > 1 {
		// Halving the longest side serves slices in any direction, but rows
		// that are appended should touch few chunks.
		d := slices.Index(shape, slices.Max(shape))
		if maxDims[0] != dims[0] && shape[0] > 1 {
			d = 0
		}
		shape[d] = ceilDiv(shape[d], 2)
	}
	return shape
}

// Block returns a cell shape made of whole units, as long in the last
// dimensions as it can be, such that a cell holds at most limit elements of s,
// or one unit. A nil unit is a single element.
func (s Selection) Block(unit []int, limit int) []int {
	shape := slices.Repeat([]int{1}, len(s.Count))
	copy(shape, unit)
	taken := make([]int, len(shape)) // the most that a cell takes along each dimension
	for d := range shape {
		taken[d] = max(min(s.Count[d], ceilDiv(shape[d], s.Stride[d])), 1)
	}
	for d := len(shape) - 1; d >= 0; d-- {
		taken[d] = 1
		room := limit / Product(taken...)
		if room < s.Count[d] {
			shape[d] *= max(room*s.Stride[d]/shape[d], 1)
			break
		}
		end := s.Start[d] + max(s.Count[d]-1, 0)*s.Stride[d] + 1
		shape[d], taken[d] = Product(shape[d], ceilDiv(end, shape[d])), max(s.Count[d], 1)
	}
	return shape
}
