package format

import (
	"encoding/binary"
	"math/bits"
)

const checksumSize = 4

// lookup3 is Bob Jenkins's hash of that name, with a seed of zero. It is the
// checksum of every structure that has one, and the hash of names.
func lookup3(data []byte) uint32 {
	a := 0xdeadbeef + uint32(len(data))
	b, c := a, a
	if len(data) == 0 {
		return c
	}
	for ; len(data) > 12; data = data[12:] {
		a, b, c = a+word(data), b+word(data[4:]), c+word(data[8:])
		a, c = stir(a, c, b, 4)
		b, a = stir(b, a, c, 6)
		c, b = stir(c, b, a, 8)
		a, c = stir(a, c, b, 16)
		b, a = stir(b, a, c, 19)
		c, b = stir(c, b, a, 4)
	}
	var last [12]byte
	copy(last[:], data)
	a, b, c = a+word(last[:]), b+word(last[4:]), c+word(last[8:])
	c = settle(c, b, 14)
	a = settle(a, c, 11)
	b = settle(b, a, 25)
	c = settle(c, b, 16)
	a = settle(a, c, 4)
	b = settle(b, a, 14)
	return settle(c, b, 24)
}

func word(b []byte) uint32 { return binary.LittleEndian.Uint32(b) }

func stir(x, y, z uint32, by int) (uint32, uint32) { return (x - y) ^ bits.RotateLeft32(y, by), y + z }

func settle(x, y uint32, by int) uint32 { return (x ^ y) - bits.RotateLeft32(y, by) }

// A summer reports whether stored is the checksum of a structure, in which it
// lies at an offset. Fuzzing puts in one that repairs the file instead.
type summer func(structure []byte, offset int, stored uint32) bool

func checksumMatches(structure []byte, _ int, stored uint32) bool {
	return lookup3(structure) == stored
}

// sealed reports whether block ends with the checksum of the rest.
func (f *File) sealed(block []byte) bool {
	n := len(block) - checksumSize
	return n >= 0 && f.matches(block[:n], n, binary.LittleEndian.Uint32(block[n:]))
}
