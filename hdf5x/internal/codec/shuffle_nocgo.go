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
