package codec

import "encoding/binary"

const checksumSize = 4

func appendChecksum(data []byte) []byte {
	return binary.LittleEndian.AppendUint32(data, fletcher32(data))
}

// stripChecksum verifies the checksum that ends stored and returns the rest.
func stripChecksum(stored []byte) ([]byte, error) {
	n := len(stored) - checksumSize
	if n < 0 {
		return nil, damaged("too short for its checksum")
	}
	sum := fletcher32(stored[:n])
	// Before 1.6.3, HDF5 summed little-endian words on little-endian machines.
	legacy := sum&0x00ff00ff<<8 | sum>>8&0x00ff00ff
	if found := binary.LittleEndian.Uint32(stored[n:]); found != sum && found != legacy {
		return nil, damaged("checksum mismatch")
	}
	return stored[:n], nil
}

// fletcher32 is HDF5's variant: big-endian words, a zero after an odd last
// byte, and ones' complement sums that start at zero.
func fletcher32(data []byte) uint32 {
	const block = 1 << 20 // few enough bytes that the sums cannot overflow
	var low, high uint64
	for len(data) > 0 {
		b := data[:min(block, len(data))]
		data = data[len(b):]
		for ; len(b) >= 8; b = b[8:] {
			v := binary.BigEndian.Uint64(b)
			w0, w1, w2, w3 := v>>48, v>>32&0xffff, v>>16&0xffff, v&0xffff
			high += 4*(low+w0) + 3*w1 + 2*w2 + w3
			low += w0 + w1 + w2 + w3
		}
		for i := 0; i < len(b); i += 2 {
			var word [2]byte
			copy(word[:], b[i:])
			low += uint64(binary.BigEndian.Uint16(word[:]))
			high += low
		}
		low, high = fold(low), fold(high)
	}
	return uint32(high<<16 | low)
}

// fold reduces a ones' complement sum to 16 bits.
func fold(sum uint64) uint64 {
	for sum > 0xffff {
		sum = sum&0xffff + sum>>16
	}
	return sum
}
