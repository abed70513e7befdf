//go:build !cgo

package codec

import "encoding/binary"

func split(out, in []byte, count, size int) {
	for b := range size {
		for i := range count {
			out[b*count+i] = in[i*size+b]
		}
	}
}

// join fills four bytes of each element at a time while it can, then two, then one.
func join(out, in []byte, count, size int) {
	plane := func(b int) []byte { return in[b*count:][:count] }
	b := 0
	for ; b+4 <= size; b += 4 {
		p0, p1, p2, p3 := plane(b), plane(b+1), plane(b+2), plane(b+3)
		for i, at := 0, b; i < count; i, at = i+1, at+size {
			binary.LittleEndian.PutUint32(out[at:at+4:at+4], uint32(p0[i])|uint32(p1[i])<<8|uint32(p2[i])<<16|uint32(p3[i])<<24)
		}
	}
	if b+2 <= size {
		p0, p1 := plane(b), plane(b+1)
		for i, at := 0, b; i < count; i, at = i+1, at+size {
			binary.LittleEndian.PutUint16(out[at:at+2:at+2], uint16(p0[i])|uint16(p1[i])<<8)
		}
		b += 2
	}
	if b < size {
		for i, v := range plane(b) {
			out[i*size+b] = v
		}
	}
}

// transpose takes eight bytes of each row at a time, while it can.
func transpose(out []byte, outStride int, in []byte, inStride, n int) {
	var r [8]uint64
	swap := func(i, j int, mask uint64) {
		x := (r[i]>>(j-i) ^ r[j]) & (mask * 0x0101010101010101)
		r[i], r[j] = r[i]^x<<(j-i), r[j]^x
	}
	for k := 0; k < n; k += 8 {
		width := min(8, n-k)
		for i := range r {
			r[i] = littleEndian(in[i*inStride+k:][:width])
		}
		for i := range 4 {
			swap(2*i, 2*i+1, 0x55)
		}
		for i := range 4 {
			swap(i+i&2, i+i&2+2, 0x33)
		}
		for i := range 4 {
			swap(i, i+4, 0x0f)
		}
		for i, v := range r {
			putUint(out[i*outStride+k:][:width], v, false)
		}
	}
}
