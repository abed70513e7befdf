package format

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
)

// undefined is the address of what does not exist, and the size of what has no
// limit. The file has all ones, in any width.
const undefined = math.MaxUint64

// widths are the bytes that a file gives to an address and to a length.
type widths struct{ addressSize, lengthSize int }

// A cursor decodes the fields of one structure. After its first error it yields
// zeros, so a decoder need only look at err before it acts on what it has read.
// It is slow to copy, so a loop over many small structures reuses one.
type cursor struct {
	place
	widths
	rest []byte
	err  error
}

// require blames the structure unless ok. It reports whether all is still well.
//
// It and take are written to be inlined: most of a decoder's time goes here.
func (c *cursor) require(ok bool, problem string) bool {
	if !ok && c.err == nil {
		c.err, c.rest = &damage{c.place, problem}, nil
	}
	return c.err == nil
}

// fail records err, unless there is an earlier error.
func (c *cursor) fail(err error) {
	if c.err == nil && err != nil {
		c.err, c.rest = err, nil
	}
}

func (c *cursor) take(n int) (b []byte) {
	if uint(n) <= uint(len(c.rest)) {
		b, c.rest = c.rest[:n:n], c.rest[n:]
	} else if c.err == nil {
		c.err, c.rest = cutShort(c.place), nil
	}
	return b
}

func (c *cursor) skip(n uint64) { c.take(int(min(n, math.MaxInt))) }

// part returns a cursor over the next n bytes.
func (c *cursor) part(n int) cursor {
	b := c.take(n)
	return cursor{c.place, c.widths, b, c.err}
}

// u8, u16 and u32 read numbers of those many bits.
func (c *cursor) u8() int {
	if b := c.take(1); b != nil {
		return int(b[0])
	}
	return 0
}

func (c *cursor) u16() int {
	if b := c.take(2); b != nil {
		return int(b[0]) | int(b[1])<<8
	}
	return 0
}

func (c *cursor) u32() uint32 { return uint32(c.uint(4)) }

// uint reads a number of size bytes, of which the first eight count.
func (c *cursor) uint(size int) uint64 {
	if rest := c.rest; len(rest) >= 8 && uint(size) <= 8 {
		c.rest = rest[size:]
		return binary.LittleEndian.Uint64(rest) & (1<<(8*uint(size)) - 1)
	}
	return littleEndian(c.take(size))
}

func littleEndian(b []byte) (v uint64) {
	if len(b) >= 8 {
		return binary.LittleEndian.Uint64(b)
	}
	for i, x := range b {
		v |= uint64(x) << (8 * i)
	}
	return v
}

// optional is uint for a number that may be undefined.
func (c *cursor) optional(size int) uint64 {
	if size > 8 {
		v, high := c.uint(8), c.take(size-8)
		c.require(v == undefined || len(bytes.Trim(high, "\x00")) == 0, "an address has more than 64 bits")
		return v
	}
	v := c.uint(size)
	if v == 1<<(8*uint(size))-1 {
		return undefined
	}
	return v
}

func (c *cursor) address() uint64 { return c.optional(c.addressSize) }
func (c *cursor) length() uint64  { return c.uint(c.lengthSize) }

// int is uint for a number that must fit an int.
func (c *cursor) int(size int) int {
	v := c.uint(size)
	if !c.require(v <= math.MaxInt, "a number is too large") {
		return 0
	}
	return int(v)
}

// terminated reads a string that ends with a zero byte.
func (c *cursor) terminated() string {
	text, _, _ := bytes.Cut(c.rest, []byte{0})
	c.take(len(text) + 1)
	return string(text)
}

// signature reads the four letters that start a structure.
func (c *cursor) signature(want string) {
	c.require(string(c.take(len(want))) == want, "it has the wrong signature")
}

// version reads a version number, which must lie from first to last.
func (c *cursor) version(first, last int) int {
	v := c.u8()
	if c.err == nil && (v < first || v > last) {
		c.fail(c.damagedf("it has the unknown version %d", v))
	}
	return v
}

// padded rounds n up to a multiple of eight.
func padded(n int) int { return (n + 7) &^ 7 }

// log2 rounds down, and gives zero for zero.
func log2(n uint64) int { return bits.Len64(n|1) - 1 }

func isPowerOfTwo(n uint64) bool { return n != 0 && n&(n-1) == 0 }

// sizeToHold returns the bytes of a field whose greatest value is n.
func sizeToHold(n uint64) int { return log2(n)/8 + 1 }

// product multiplies, and gives undefined on overflow.
func product(a, b uint64) uint64 {
	if high, low := bits.Mul64(a, b); high == 0 {
		return low
	}
	return undefined
}

// sum adds, and gives undefined on overflow.
func sum(a, b uint64) uint64 { return a + min(b, undefined-a) }
