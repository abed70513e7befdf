package codec

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// An LZF stream is a run of tokens. The top three bits of a token's first byte
// are 0 for a literal, whose length less one is in the low five. Otherwise they
// are the length, less two, of a copy of earlier output; 7 adds a further byte
// to it. The low five bits and the next byte are the distance less one.

var errBadLZF = damaged("bad LZF stream")

// lzfToken parses the token at in[at:], and returns the offset of the next.
// A literal has distance zero, and its bytes end at next. A token that is cut
// short gives a next beyond len(in).
func lzfToken(in []byte, at int) (length, distance, next int) {
	first := int(in[at])
	if first < 32 {
		return first + 1, 0, at + first + 2
	}
	length, next = first>>5+2, at+2
	if length == 9 {
		next++
	}
	if next > len(in) {
		return 0, 0, next
	}
	if length == 9 {
		length += int(in[at+1])
	}
	return length, first&31<<8 + int(in[next-1]) + 1, next
}

// decodeLZF expands in to out and returns the length.
func decodeLZF(out, in []byte) (int, error) {
	n := 0
	for at := 0; at < len(in); {
		length, distance, next := lzfToken(in, at)
		end := n + length
		switch {
		case next > len(in) || distance > n:
			return 0, errBadLZF
		case end > len(out):
			return 0, errTooLong
		case distance == 0:
			copy(out[n:end], in[at+1:next])
		default:
			repeat(out, n, distance, length)
		}
		n, at = end, next
	}
	return n, nil
}

// repeat adds a copy of earlier output at n, and returns where it ends. A copy may
// overlap its own output, which then repeats.
func repeat(out []byte, n, distance, length int) int {
	end := n + length
	for from := n - distance; n < end; {
		n += copy(out[n:end], out[from:n])
	}
	return end
}

// An lzfTable has where each hash of three bytes was last seen.
type lzfTable [1 << 14]uint32

func (s *Scratch) appendLZF(out, in []byte) []byte {
	const farthest, longest, longestLiteral = 1 << 13, 264, 32
	if s.lzf == nil {
		s.lzf = new(lzfTable)
	}
	seen, le := s.lzf, binary.LittleEndian
	clear(seen[:])
	literals := func(b []byte) {
		for part := range slices.Chunk(b, longestLiteral) {
			out = append(append(out, byte(len(part)-1)), part...)
		}
	}
	done := 0
	for at := 1; at+8 <= len(in); {
		word := le.Uint64(in[at:])
		slot := &seen[uint32(word)<<8*0x9e3779b1>>18]
		distance := int(uint32(at) - *slot)
		*slot = uint32(at)
		if uint(distance-1) >= farthest || (word^le.Uint64(in[at-distance:]))<<40 != 0 {
			at += 1 + (at-done)>>6 // it hurries through noise
			continue
		}
		length := 0
		for same := 8; same == 8 && length < longest && at+length+8 <= len(in); length += same {
			same = bits.TrailingZeros64(le.Uint64(in[at+length:])^le.Uint64(in[at+length-distance:])) / 8
		}
		literals(in[done:at])
		if distance--; length < 9 {
			out = append(out, byte((length-2)<<5|distance>>8), byte(distance))
		} else {
			out = append(out, byte(7<<5|distance>>8), byte(length-9), byte(distance))
		}
		at += length
		done = at
	}
	literals(in[done:])
	return out
}
