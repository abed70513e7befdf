package codec

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/klauspost/compress/s2"
)

// The blosc filter stores one frame of Blosc 1: a header, the offset of each block,
// and the blocks. A block is shuffled, and may then be split into a part for each
// byte of an element. Each part follows its stored size. The numbers are little-endian.

// Its parameters, after two for its version. Only writing needs them.
const (
	bloscSize = 2 + iota // of an element
	_                    // of a chunk
	bloscLevel
	bloscShuffle // none, of bytes, or of bits
	bloscCodec
)

// The compressors, as the parameters number them.
const (
	BloscLZ4  = 1
	bloscZlib = 4
	BloscZstd = 5
)

const (
	bloscHeaderSize = 16
	bloscVersion    = 2

	// The flags of a frame. The compressor is above them, numbered as in bloscDecoders.
	shufflesBytes = 0x01
	isRaw         = 0x02
	shufflesBits  = 0x04
	neverSplits   = 0x10
)

var bloscDecoders = []blockDecoder{decodeBloscLZ, decodeLZ4Block, decodeSnappy, decodeZlib, decodeZstd}

var errBadBlosc = damaged("bad blosc frame")

// A bloscFrame is what the header says of the blocks.
type bloscFrame struct{ flags, size, blockSize int }

// parts returns how many a block of n bytes has.
func (b bloscFrame) parts(n int) int {
	if b.flags&neverSplits == 0 && b.size <= 16 && n/b.size >= 128 && n == b.blockSize {
		return b.size
	}
	return 1
}

// reorder shuffles a block, or undoes that. It returns in if there is nothing to do.
func (b bloscFrame) reorder(out, in []byte, bytes, bits func(out, in []byte, size int)) []byte {
	switch count := len(in) / b.size; {
	case b.flags&shufflesBytes != 0 && b.size > 1:
		bytes(out, in, b.size)
	case b.flags&shufflesBits != 0 && count > 0 && count%8 == 0:
		bits(out[:count*b.size], in[:count*b.size], b.size)
		copy(out[count*b.size:], in[count*b.size:])
	default:
		return in
	}
	return out
}

func decodeBlosc(s *Scratch, out, in []byte) ([]byte, error) {
	if len(in) < bloscHeaderSize {
		return nil, errCutShort
	}
	field := func(at int) int { return int(binary.LittleEndian.Uint32(in[at:])) }
	frame, total, stored := bloscFrame{int(in[2]), int(in[3]), field(8)}, field(4), field(12)
	switch {
	case in[0] == 0 || in[0] > bloscVersion || stored < bloscHeaderSize:
		return nil, errBadBlosc
	case stored > len(in):
		return nil, errCutShort
	case total > len(out):
		return nil, errTooLong
	case frame.flags&isRaw != 0 || total == 0:
		if stored-bloscHeaderSize != total {
			return nil, errBadBlosc
		}
		return unchanged(out, in[bloscHeaderSize:stored])
	case frame.size == 0 || frame.blockSize == 0 || frame.flags>>5 >= len(bloscDecoders) || (total-1)/frame.blockSize >= (stored-bloscHeaderSize)/4:
		return nil, errBadBlosc
	}
	decode, index := bloscDecoders[frame.flags>>5], bloscHeaderSize
	for block := range slices.Chunk(out[:total], frame.blockSize) {
		parts := frame.parts(len(block))
		if field(index) > stored || len(block)%parts != 0 {
			return nil, errBadBlosc
		}
		rest, shuffled := in[field(index):stored], sized(&s.block, len(block))
		for part := range slices.Chunk(shuffled, len(block)/parts) {
			packed, after, err := cutBlock(rest, binary.LittleEndian)
			if err == nil {
				rest, err = after, decode.fillUnlessRaw(part, packed)
			}
			if err != nil {
				return nil, err
			}
		}
		copy(block, frame.reorder(block, shuffled, unshuffle, s.unshuffleBits))
		index += 4
	}
	return out[:total], nil
}

// appendBlosc uses LZ4 in place of the other fast compressors. A frame names its own.
func (f Filter) appendBlosc(s *Scratch, out, in []byte) (_ []byte, err error) {
	if len(in) > math.MaxInt32-bloscHeaderSize {
		return nil, errUnsuitable
	}
	level, order := 5, 1
	if len(f.Params) > bloscShuffle {
		level, order = min(f.param(bloscLevel), 9), f.param(bloscShuffle)
	}
	frame, encode := bloscFrame{flags: 1 << 5, size: f.param(bloscSize)}, blockEncoder(s.appendLZ4Block)
	switch f.param(bloscCodec) {
	case bloscZlib:
		frame.flags, encode = 3<<5|neverSplits, func(out, in []byte) ([]byte, error) { return appendZlib(out, in, level) }
	case BloscZstd:
		frame.flags, encode = 4<<5|neverSplits, func(out, in []byte) ([]byte, error) { return appendZstd(out, in, 2*level-1) }
	}
	switch order {
	case 1:
		frame.flags |= shufflesBytes
	case 2:
		frame.flags |= shufflesBits
	}
	if frame.size == 0 || frame.size > math.MaxUint8 {
		frame.size = 1
	}
	frame.blockSize = min(len(in), 256<<10)
	frame.blockSize -= frame.blockSize % (8 * frame.size)

	le, start := binary.LittleEndian, len(out)
	out = append(out, bloscVersion, 1, byte(frame.flags), byte(frame.size))
	out = le.AppendUint32(le.AppendUint32(le.AppendUint32(out, uint32(len(in))), uint32(max(frame.blockSize, 1))), 0)
	index, compresses := len(out), level > 0 && frame.blockSize > 0
	if compresses {
		out = append(out, make([]byte, 4*((len(in)-1)/frame.blockSize+1))...)
		for block := range slices.Chunk(in, frame.blockSize) {
			le.PutUint32(out[index:], uint32(len(out)-start))
			index += 4
			shuffled := frame.reorder(sized(&s.block, len(block)), block, shuffle, s.shuffleBits)
			for part := range slices.Chunk(shuffled, len(block)/frame.parts(len(block))) {
				if out, err = encode.append(out, part, le, true); err != nil {
					return nil, err
				}
			}
		}
	}
	if !compresses || len(out)-start > bloscHeaderSize+len(in) {
		out = append(out[:start+bloscHeaderSize], in...)
		out[start+2] |= isRaw
	}
	le.PutUint32(out[start+12:], uint32(len(out)-start))
	return out, nil
}

func decodeSnappy(out, in []byte) ([]byte, error) {
	if n, err := s2.DecodedLen(in); err != nil || n > len(out) {
		return nil, errBadBlosc
	}
	return s2.Decode(out[:len(out):len(out)], in)
}

// decodeBloscLZ reads tokens like those of LZF. The first is a literal, whatever its
// top bits. A length goes on while its bytes are 255, and the greatest distance
// is followed by two bytes to add to it.
func decodeBloscLZ(out, in []byte) ([]byte, error) {
	const farthest = 1<<13 - 1
	n, at := 0, 0
	next := func() int { // past the end it gives zeros
		if at++; at > len(in) {
			return 0
		}
		return int(in[at-1])
	}
	for first := next() & 31; at <= len(in); first = next() {
		if first < 32 {
			if first >= min(len(in)-at, len(out)-n) {
				return nil, errBadBlosc
			}
			copy(out[n:], in[at:at+first+1])
			n, at = n+first+1, at+first+1
			continue
		}
		length := first>>5 + 2
		for more := length == 9; more; {
			extra := next()
			length, more = length+extra, extra == 255
		}
		distance := first&31<<8 + next()
		if distance == farthest {
			distance += next() << 8
			distance += next()
		}
		if at > len(in) || distance >= n || length > len(out)-n {
			return nil, errBadBlosc
		}
		n = repeat(out, n, distance+1, length)
	}
	return out[:n], nil
}
