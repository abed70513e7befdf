package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

const signature = "\x89HDF\r\n\x1a\n"

// Where things are in a superblock of version 2 or 3, and its flags.
const (
	versionAt, widthAt, flagsAt, addressesAt = 8, 9, 11, 12
	writing, swmrWriting                     = 1, 4
)

// A superblock is the little that this package must know of HDF5's format.
type superblock struct {
	end    int64 // of the file's contents; the size of the file if that is unknown
	marked bool  // as open for writing
	swmr   bool  // in SWMR mode

	at      int64
	version int
}

// readSuperblock looks where the format allows one: at 0, 512, 1024, 2048 and so on.
func readSuperblock(r io.ReaderAt, size int64) (superblock, error) {
	for at := int64(0); at < size; at = max(2*at, 512) {
		var b [128]byte
		if _, err := r.ReadAt(b[:], at); err != nil && !errors.Is(err, io.EOF) {
			return superblock{}, err
		}
		if !bytes.HasPrefix(b[:], []byte(signature)) {
			continue
		}
		version := int(b[versionAt])
		width, addresses := int(b[widthAt]), b[addressesAt:]
		if version < 2 {
			width, addresses = int(b[13]), b[24+4*version:]
		}
		address := func(n int) int64 {
			var low [8]byte
			copy(low[:min(width, 8)], addresses[n*min(width, 32):])
			return int64(binary.LittleEndian.Uint64(low[:]))
		}
		// The base is not where the superblock is, if a user block was added later.
		s := superblock{end: address(2) - address(0) + at, at: at, version: version}
		s.marked, s.swmr = version >= 3 && b[flagsAt]&(writing|swmrWriting) != 0, version >= 3 && b[flagsAt]&swmrWriting != 0
		if s.end <= at || s.end > size {
			s.end = size
		}
		return s, nil
	}
	return superblock{end: size}, nil
}

// HasSuperblock reports whether block, at the start of a file, has HDF5's signature
// in a place where readers look for the superblock.
func HasSuperblock(block []byte) bool {
	for at := 0; at < len(block); at = max(2*at, sector) {
		if bytes.HasPrefix(block[at:], []byte(signature)) {
			return true
		}
	}
	return false
}

// ExpectSuperblock says where a new file's superblock will be, before anything is
// written. That sector is held, so that the first commit appears all at once.
func (f *File) ExpectSuperblock(at int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.committed, f.fd.witness.at = at+sector, at
}
