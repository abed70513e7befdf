package codec

import (
	"encoding/binary"
	"slices"

	"github.com/pierrec/lz4/v4"
)

// The LZ4 filter stores the chunk's size in 8 bytes and a block's in 4, and then
// each block after its stored size. A block that would not shrink is stored as it
// is. The numbers are big-endian. The parameter is the size of a block.

const blocksHeaderSize = 12

var errBadLZ4 = damaged("bad LZ4 block")

func decodeLZ4Block(out, in []byte) ([]byte, error) {
	n, err := lz4.UncompressBlock(in, out[:len(out):len(out)])
	if err != nil {
		return nil, errBadLZ4
	}
	return out[:n], nil
}

func (s *Scratch) appendLZ4Block(out, in []byte) ([]byte, error) {
	if s.lz4 == nil {
		s.lz4 = new(lz4.Compressor)
	}
	room := lz4.CompressBlockBound(len(in))
	out = slices.Grow(out, room)
	n, err := s.lz4.CompressBlock(in, out[len(out):][:room])
	return out[:len(out)+n], err
}

// blocksHeader reads the two sizes. It returns the part of out that the chunk fills.
func blocksHeader(out, in []byte) (chunk []byte, blockSize int, rest []byte, err error) {
	if len(in) < blocksHeaderSize {
		return nil, 0, nil, errCutShort
	}
	size := binary.BigEndian.Uint64(in)
	if size > uint64(len(out)) {
		return nil, 0, nil, errTooLong
	}
	return out[:size], int(binary.BigEndian.Uint32(in[8:])), in[blocksHeaderSize:], nil
}

func appendBlocksHeader(out []byte, size, blockSize int) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(out, uint64(size)), uint32(blockSize))
}

// cutBlock splits off a block that follows its size.
func cutBlock(in []byte, order binary.ByteOrder) (block, rest []byte, err error) {
	if len(in) < 4 || uint64(order.Uint32(in)) > uint64(len(in)-4) {
		return nil, nil, errCutShort
	}
	end := 4 + int(order.Uint32(in))
	return in[4:end], in[end:], nil
}

// A blockDecoder returns the part of out that it has filled.
type blockDecoder func(out, in []byte) ([]byte, error)

// fill decodes a block of a known size.
func (decode blockDecoder) fill(out, in []byte) error {
	if made, err := decode(out, in); err != nil || len(made) != len(out) {
		return damaged("one of its blocks is bad")
	}
	return nil
}

// fillUnlessRaw is fill for a format in which a block of full size is not compressed.
func (decode blockDecoder) fillUnlessRaw(out, in []byte) error {
	if len(in) == len(out) {
		copy(out, in)
		return nil
	}
	return decode.fill(out, in)
}

// A blockEncoder appends in to out, compressed.
type blockEncoder func(out, in []byte) ([]byte, error)

// append adds a block after its size. If raw is set, one that would not shrink stays as it is.
func (encode blockEncoder) append(out, in []byte, order binary.ByteOrder, raw bool) ([]byte, error) {
	start := len(out) + 4
	out, err := encode(append(out, 0, 0, 0, 0), in)
	if err != nil {
		return nil, err
	}
	if raw && len(out)-start >= len(in) {
		out = append(out[:start], in...)
	}
	order.PutUint32(out[start-4:], uint32(len(out)-start))
	return out, nil
}

func decodeLZ4(out, in []byte) ([]byte, error) {
	out, blockSize, in, err := blocksHeader(out, in)
	if err != nil || len(out) == 0 {
		return out, err
	}
	if blockSize == 0 {
		return nil, errBadLZ4
	}
	for block := range slices.Chunk(out, blockSize) {
		var stored []byte
		if stored, in, err = cutBlock(in, binary.BigEndian); err == nil {
			err = blockDecoder(decodeLZ4Block).fillUnlessRaw(block, stored)
		}
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (f Filter) lz4BlockSize() int {
	const largest = 1 << 30
	if n := f.param(0); n > 0 {
		return min(n, largest)
	}
	return largest
}

func (f Filter) appendLZ4(s *Scratch, out, in []byte) (_ []byte, err error) {
	out = appendBlocksHeader(out, len(in), min(f.lz4BlockSize(), len(in)))
	for block := range slices.Chunk(in, f.lz4BlockSize()) {
		if out, err = blockEncoder(s.appendLZ4Block).append(out, block, binary.BigEndian, true); err != nil {
			return nil, err
		}
	}
	return out, nil
}
