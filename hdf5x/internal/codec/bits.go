package codec

import (
	"encoding/binary"
	"math/bits"
)

// A bitReader takes bits from the most significant end of each byte. Past the
// end it yields zeros, and overran reports that.
type bitReader struct {
	data []byte
	at   int // in bits
}

// window is the least number of bits that peek returns.
const window = 57

// peek returns the next bits at the top of a word.
func (r *bitReader) peek() uint64 {
	i := r.at >> 3
	if i+8 <= len(r.data) {
		return binary.BigEndian.Uint64(r.data[i:]) << (r.at & 7)
	}
	var last [8]byte
	copy(last[:], r.data[min(i, len(r.data)):])
	return binary.BigEndian.Uint64(last[:]) << (r.at & 7)
}

// take returns the next n bits, which must be at most 64.
func (r *bitReader) take(n int) uint64 {
	if n > window {
		high := r.take(n - 32)
		return high<<32 | r.take(32)
	}
	v := r.peek() >> (64 - n)
	r.at += n
	return v
}

// unary counts the zeros before the next one, and skips them all.
func (r *bitReader) unary() (zeros uint64) {
	for !r.overran() {
		if n := bits.LeadingZeros64(r.peek()); n < window {
			r.at += n + 1
			return zeros + uint64(n)
		}
		r.at, zeros = r.at+window, zeros+window
	}
	return 0
}

func (r *bitReader) overran() bool { return r.at > 8*len(r.data) }

// putUint stores the low bytes of v in all of b.
func putUint(b []byte, v uint64, bigEndian bool) {
	if bigEndian {
		v = bits.ReverseBytes64(v) >> (64 - 8*len(b))
	}
	switch len(b) {
	case 2:
		binary.LittleEndian.PutUint16(b, uint16(v))
	case 4:
		binary.LittleEndian.PutUint32(b, uint32(v))
	case 8:
		binary.LittleEndian.PutUint64(b, v)
	default:
		for i := range b {
			b[i] = byte(v >> (8 * i))
		}
	}
}

// littleEndian returns the number in the first eight bytes of b, or in all of a shorter b.
func littleEndian(b []byte) uint64 {
	if len(b) >= 8 {
		return binary.LittleEndian.Uint64(b)
	}
	var word [8]byte
	copy(word[:], b)
	return binary.LittleEndian.Uint64(word[:])
}
