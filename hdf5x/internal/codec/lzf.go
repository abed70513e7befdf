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

// decodeLZF expands in to out and returns the length.
func decodeLZF(out, in []byte) (int, error) {
	n := 0
	for at := 0; at < len(in); {
		first := int(in[at])
		// Most tokens are short, and a move of a fixed size is far quicker than a call of copy.
		roomy := at+33 <= len(in) && n+32 <= len(out)
		if first < 32 {
			switch length := first + 1; {
			case roomy:
				move16(out[n:n+16], in[at+1:at+17])
				move16(out[n+16:n+32], in[at+17:at+33])
			case at+1+length > len(in):
				return 0, errBadLZF
			case n+length > len(out):
				return 0, errTooLong
			default:
				copy(out[n:], in[at+1:at+1+length])
			}
			n, at = n+first+1, at+first+2
			continue
		}
		length := first>>5 + 2
		if at += 2; length == 9 && at < len(in) {
			length, at = length+int(in[at-1]), at+1
		} else if length == 9 || at > len(in) {
			return 0, errBadLZF
		}
		switch distance := first&31<<8 + int(in[at-1]) + 1; {
		case distance > n:
			return 0, errBadLZF
		case roomy && length <= min(distance, 16):
			move16(out[n:n+16], out[n-distance:n-distance+16])
		case n+length > len(out):
			return 0, errTooLong
		default:
			repeat(out, n, distance, length)
		}
		n += length
	}
	return n, nil
}

func move16(to, from []byte) { *(*[16]byte)(to) = [16]byte(from) }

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
	const farthest, longest = 1 << 13, 264
	if s.lzf == nil {
		s.lzf = new(lzfTable)
	}
	seen, le := s.lzf, binary.LittleEndian
	clear(seen[:])
	n, done := len(out), 0
	out = slices.Grow(out, len(in)+len(in)/32+32)
	out = out[:cap(out)]
	for at := 1; at+16 <= len(in); {
		word := le.Uint64(in[at : at+8])
		slot := &seen[uint32(word)<<8*0x9e3779b1>>18]
		distance := int(uint32(at) - *slot)
		*slot = uint32(at)
		differ := uint64(1)
		if uint(distance-1) < farthest {
			differ = word ^ le.Uint64(in[at-distance:at-distance+8])
		}
		if differ<<40 != 0 {
			at += 1 + min((at-done)>>4, 30) // it hurries through noise
			continue
		}
		length := bits.TrailingZeros64(differ) / 8
		for differ == 0 && length < longest && at+length+8 <= len(in) {
			differ = le.Uint64(in[at+length:]) ^ le.Uint64(in[at+length-distance:])
			length += bits.TrailingZeros64(differ) / 8
		}
		if count := at - done; count > 16 {
			n = putLiterals(out, n, in[done:at])
		} else {
			out[n] = byte(count - 1)
			move16(out[n+1:n+17], in[done:done+16])
			n += count + min(count, 1)
		}
		if distance--; length < 9 {
			out[n], out[n+1], n = byte((length-2)<<5|distance>>8), byte(distance), n+2
		} else {
			out[n], out[n+1], out[n+2], n = byte(7<<5|distance>>8), byte(length-9), byte(distance), n+3
		}
		at += length
		done = at
	}
	return out[:putLiterals(out, n, in[done:])]
}

// putLiterals stores text at n, and returns where it ends.
func putLiterals(out []byte, n int, text []byte) int {
	for part := range slices.Chunk(text, 32) {
		out[n] = byte(len(part) - 1)
		n += 1 + copy(out[n+1:], part)
	}
	return n
}
