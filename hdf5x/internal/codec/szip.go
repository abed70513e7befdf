package codec

// Szip is the adaptive Rice code of CCSDS 121.0-B. A chunk is its decoded size
// in four bytes, then scan lines. Each line is padded to whole blocks of samples,
// and each block names the way in which it is coded.

// Its parameters, in order.
const (
	szipOptions = iota
	szipBlock   // samples in a block
	szipBits    // of a sample
	szipLine    // samples in a scan line
)

// The options that matter to a decoder.
const (
	szipBigEndian = 16
	szipPredicted = 32 // a line has its first sample, and then differences
)

var errBadSzip = damaged("bad szip stream")

func (f Filter) decodeSzip(out, in []byte) ([]byte, error) {
	const maxBlock, maxBlocks = 64, 4096
	options, line := f.param(szipOptions), f.param(szipLine)
	d := riceDecoder{block: f.param(szipBlock), bits: f.param(szipBits), predicted: options&szipPredicted != 0}
	switch {
	case d.block < 2 || d.block > maxBlock || d.block%2 != 0 || line < 1 || line > d.block*maxBlocks,
		d.bits < 1 || d.bits > 32 && d.bits != 64:
		return nil, damaged("bad szip parameters")
	case len(in) < 4:
		return nil, errCutShort
	case littleEndian(in[:4]) > uint64(len(out)):
		return nil, errTooLong
	}
	out, d.data = out[:littleEndian(in[:4])], in[4:]

	// Samples of 32 and 64 bits are shuffled, and coded as bytes.
	rest, shuffled := out, 0
	if d.bits >= 32 {
		rest, shuffled, d.bits = make([]byte, len(out)), d.bits/8, 8
	}
	decoded, size := rest, 1
	for d.idBits = 3; 8*size < d.bits; d.idBits++ {
		size *= 2
	}
	if len(out)%size != 0 {
		return nil, errBadSzip
	}
	samples := make([]uint32, (line+d.block-1)/d.block*d.block)
	for len(rest) > 0 {
		n := min(line, len(rest)/size)
		if !d.line(samples, n) {
			return nil, errBadSzip
		}
		for _, v := range samples[:n] {
			putUint(rest[:size], uint64(v), options&szipBigEndian != 0)
			rest = rest[size:]
		}
	}
	if shuffled > 0 {
		unshuffle(out, decoded, shuffled)
	}
	return out, nil
}

type riceDecoder struct {
	bitReader
	block, bits, idBits int
	predicted           bool
}

// line decodes at least n samples of a scan line, which has room for all its
// blocks. It reports whether the stream was sound.
func (d *riceDecoder) line(samples []uint32, n int) bool {
	for at := 0; at < n; {
		id := int(d.take(d.idBits))
		paired := id == 0 && d.take(1) == 1
		from, end := at, at+d.block
		if d.predicted && at == 0 {
			samples[0], from = uint32(d.take(d.bits)), 1
		}
		switch block := samples[from:end]; {
		case paired:
			d.pairs(block)
		case id == 0:
			end = at + d.block*d.zeroBlocks(at/d.block, len(samples)/d.block)
			if end > len(samples) {
				return false
			}
			clear(samples[from:end])
		case id == 1<<d.idBits-1:
			for i := range block {
				block[i] = uint32(d.take(d.bits))
			}
		default:
			d.split(block, id-1)
		}
		if at = end; d.overran() {
			return false
		}
	}
	if d.predicted {
		undoPrediction(samples[:n], 1<<d.bits-1)
	}
	return true
}

// zeroBlocks returns the length of a run of zeros that starts at one of a line's blocks.
func (d *riceDecoder) zeroBlocks(at, blocks int) int {
	const restOfSegment, segment = 4, 64
	switch code := int(min(d.unary(), 1<<16)); {
	case code < restOfSegment:
		return code + 1
	case code == restOfSegment:
		return min(blocks-at, segment-at%segment)
	default:
		return code
	}
}

// split decodes the high part of every sample in unary, then k low bits of each.
func (d *riceDecoder) split(block []uint32, k int) {
	for i := range block {
		block[i] = uint32(d.unary()) << k
	}
	for i := range block {
		block[i] |= uint32(d.take(k))
	}
}

// pairs decodes two samples a and b from each code, which is b more than the
// triangular number of a+b. A block that lacks its first sample drops the first a.
func (d *riceDecoder) pairs(block []uint32) {
	for i := -(len(block) % 2); i < len(block); i += 2 {
		b, sum := d.unary(), uint64(0)
		for ; b > sum; b -= sum {
			sum++
		}
		if i >= 0 {
			block[i] = uint32(sum - b)
		}
		block[i+1] = uint32(b)
	}
}

// undoPrediction turns differences into samples of at most top. They count 0, -1,
// 1, -2 and so on while there is room on both sides, and then on the one side left.
func undoPrediction(samples []uint32, top uint32) {
	last := samples[0]
	for i, d := range samples[1:] {
		switch half := d>>1 + d&1; {
		case half <= min(last, top-last):
			last += d>>1 ^ -(d & 1)
		case last <= top/2:
			last = d
		default:
			last = top - d
		}
		samples[i+1] = last
	}
}
