package codec

import "encoding/binary"

// The bitshuffle filter works on blocks of a multiple of eight elements, and
// leaves the last few as they are. It stores the lowest bit of each element, then
// the next, and so on. If it compresses the blocks, they are framed as LZ4's are.

// Its parameters, after two for its version.
const (
	bitshuffleSize  = 2 + iota // of an element
	bitshuffleBlock            // in elements, or zero for about 8 KiB
	bitshuffleCodec
	bitshuffleLevel
)

// The compressors of bitshuffle, beside zero for none.
const (
	BitshuffleLZ4  = 2
	BitshuffleZstd = 3
)

var errBadBitshuffle = damaged("bad bitshuffle parameters")

// bitshuffleSizes returns the bytes of an element and of a block. The parameters are bad unless ok.
func (f Filter) bitshuffleSizes() (size, block int, ok bool) {
	size, block, codec := f.param(bitshuffleSize), f.param(bitshuffleBlock), f.param(bitshuffleCodec)
	if block == 0 {
		block = max(8192/max(size, 1)&^7, 128)
	}
	known := codec == 0 || codec == BitshuffleLZ4 || codec == BitshuffleZstd
	return size, size * block, known && size > 0 && block%8 == 0 && block <= 1<<31/size
}

func (f Filter) decodeBitshuffle(s *Scratch, out, in []byte) (_ []byte, err error) {
	size, blockSize, ok := f.bitshuffleSizes()
	decode := blockDecoder(decodeLZ4Block)
	switch f.param(bitshuffleCodec) {
	case 0:
		if len(in) > len(out) {
			return nil, errTooLong
		}
		out, decode = out[:len(in)], nil
	case BitshuffleZstd:
		decode = decodeZstd
	}
	if decode != nil {
		var stated int
		if out, stated, in, err = blocksHeader(out, in); err != nil {
			return nil, err
		} else if stated > 0 {
			blockSize = stated
		}
	}
	if !ok || blockSize%(8*size) != 0 {
		return nil, errBadBitshuffle
	}
	rest := out
	for len(rest) >= 8*size {
		n := min(blockSize, len(rest)-len(rest)%(8*size))
		var shuffled []byte
		if decode == nil {
			shuffled, in = in[:n], in[n:]
		} else {
			var stored []byte
			shuffled = sized(&s.block, n)
			if stored, in, err = cutBlock(in, binary.BigEndian); err == nil {
				err = decode.fill(shuffled, stored)
			}
			if err != nil {
				return nil, err
			}
		}
		s.unshuffleBits(rest[:n], shuffled, size)
		rest = rest[n:]
	}
	if copy(rest, in) < len(rest) {
		return nil, errCutShort
	}
	return out, nil
}

func (f Filter) appendBitshuffle(s *Scratch, out, in []byte) (_ []byte, err error) {
	size, blockSize, _ := f.bitshuffleSizes()
	if len(in)%size != 0 { // the plugin could not read it
		return nil, errUnsuitable
	}
	var encode blockEncoder
	switch f.param(bitshuffleCodec) {
	case BitshuffleLZ4:
		encode = s.appendLZ4Block
	case BitshuffleZstd:
		encode = func(out, in []byte) ([]byte, error) { return appendZstd(out, in, f.signed(bitshuffleLevel)) }
	}
	if encode != nil {
		out = appendBlocksHeader(out, len(in), blockSize)
	}
	for len(in) >= 8*size {
		shuffled := sized(&s.block, min(blockSize, len(in)-len(in)%(8*size)))
		s.shuffleBits(shuffled, in[:len(shuffled)], size)
		if in = in[len(shuffled):]; encode == nil {
			out = append(out, shuffled...)
		} else if out, err = encode.append(out, shuffled, binary.BigEndian, false); err != nil {
			return nil, err
		}
	}
	return append(out, in...), nil
}

// shuffleBits takes a multiple of eight elements. Two shuffles of their bytes leave
// eight lists, which have a byte of every eighth element. Exchanging bits between
// the lists then gives a row for each bit of that byte.
func (s *Scratch) shuffleBits(out, in []byte, size int) {
	lists, row := sized(&s.lists, len(in)), len(in)/size/8
	shuffle(out, in, size)
	shuffle(lists, out, 8)
	for b := range size {
		transposeBits(out[8*b*row:], row, lists[b*row:], size*row, row)
	}
}

// unshuffleBits undoes shuffleBits.
func (s *Scratch) unshuffleBits(out, in []byte, size int) {
	planes, row := sized(&s.lists, len(in)), len(in)/size/8
	for b := range size {
		transposeBits(out[b*row:], size*row, in[8*b*row:], row, row)
	}
	unshuffle(planes, out, 8)
	unshuffle(out, planes, size)
}
