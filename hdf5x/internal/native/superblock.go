//go:build cgo

package native

import (
	"encoding/binary"
	"math/bits"
)

// sealSuperblock recomputes the checksum at the start of a file's image.
// In 1.10, H5Fget_file_image clears the flag that says "open for
// writing" but keeps the old checksum, and nothing can open the result.
func sealSuperblock(image []byte) {
	const versionAt, addressSizeAt, addressesAt = 8, 9, 12
	if len(image) < addressesAt || image[versionAt] < 2 { // older ones have no checksum
		return
	}
	if end := addressesAt + 4*int(image[addressSizeAt]); end+4 <= len(image) {
		binary.LittleEndian.PutUint32(image[end:], lookup3(image[:end]))
	}
}

// lookup3 is Bob Jenkins's hash, the checksum of HDF5's metadata. data must
// not be empty.
func lookup3(data []byte) uint32 {
	seed := 0xdeadbeef + uint32(len(data))
	v := [3]uint32{seed, seed, seed}
	for {
		var block [12]byte
		data = data[copy(block[:], data):]
		for i := range v {
			v[i] += binary.LittleEndian.Uint32(block[4*i:])
		}
		if len(data) == 0 {
			break
		}
		for i, turn := range []int{4, 6, 8, 16, 19, 4} {
			a, b, c := &v[i%3], &v[(i+1)%3], &v[(i+2)%3]
			*a = (*a - *c) ^ bits.RotateLeft32(*c, turn)
			*c += *b
		}
	}
	for i, turn := range []int{14, 11, 25, 16, 4, 14, 24} {
		a, b := &v[(i+2)%3], v[(i+1)%3]
		*a = (*a ^ b) - bits.RotateLeft32(b, turn)
	}
	return v[2]
}
