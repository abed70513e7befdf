package convert

import (
	"math/bits"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
)

// loadWords reads the bits of numbers of up to 8 bytes. Like the rest of the
// package, it takes the machine to be little-endian.
func loadWords(words []uint64, t *dtype.Type, src column) {
	switch t.Size {
	case 1:
		load[uint8](words, src)
	case 2:
		load[uint16](words, src)
	case 4:
		load[uint32](words, src)
	case 8:
		load[uint64](words, src)
	default:
		clear(words)
		for i := range words {
			copy(Bytes(words[i:i+1]), src.bytes(i, t.Size))
		}
	}
	swapWords(words, t)
}

// storeWords is the inverse of loadWords.
func storeWords(words []uint64, t *dtype.Type, dst column) {
	swapWords(words, t)
	switch t.Size {
	case 1:
		storeAs[uint8](words, dst)
	case 2:
		storeAs[uint16](words, dst)
	case 4:
		storeAs[uint32](words, dst)
	case 8:
		storeAs[uint64](words, dst)
	default:
		for i := range words {
			copy(dst.bytes(i, t.Size), Bytes(words[i:i+1]))
		}
	}
}

func swapWords(words []uint64, t *dtype.Type) {
	if t.BigEndian {
		unused := uint(64-8*t.Size) & 63
		for i, w := range words {
			words[i] = bits.ReverseBytes64(w << unused)
		}
	}
}

type word interface {
	uint8 | uint16 | uint32 | uint64
}

func load[W word](words []uint64, src column) {
	for i := range words {
		words[i] = uint64(*(*W)(src.at(i)))
	}
}

func storeAs[W word](words []uint64, dst column) {
	for i, w := range words {
		*(*W)(dst.at(i)) = W(w)
	}
}

// A bitString is a number of any supported width, lowest word first. The
// spare word lets a field straddle two without a bounds check.
type bitString [maxNumberSize/8 + 1]uint64

func loadBits(t *dtype.Type, src []byte) (b bitString) {
	raw := Bytes(b[:])[:len(src)]
	copy(raw, src)
	if t.BigEndian {
		slices.Reverse(raw)
	}
	return b
}

func (b *bitString) store(t *dtype.Type, dst []byte) {
	copy(dst, Bytes(b[:]))
	if t.BigEndian {
		slices.Reverse(dst)
	}
}

// get returns the n bits at pos, for n up to 64.
func (b *bitString) get(pos, n int) uint64 {
	return (b[pos/64]>>(pos%64) | b[pos/64+1]<<(64-pos%64)) & (1<<n - 1)
}

// put sets the n bits at pos, which must be zeros, to the low bits of v.
func (b *bitString) put(pos, n int, v uint64) {
	v &= 1<<n - 1
	b[pos/64] |= v << (pos % 64)
	b[pos/64+1] |= v >> (64 - pos%64)
}

// copyFrom sets the n bits at pos, which must be zeros, to those of src.
func (b *bitString) copyFrom(src *bitString, pos, n int) {
	for ; n > 0; pos, n = pos+64, n-64 {
		b.put(pos, min(n, 64), src.get(pos, min(n, 64)))
	}
}

// anySet reports whether any of the n bits at pos is set.
func (b *bitString) anySet(pos, n int) bool {
	for ; n > 0; pos, n = pos+64, n-64 {
		if b.get(pos, min(n, 64)) != 0 {
			return true
		}
	}
	return false
}
