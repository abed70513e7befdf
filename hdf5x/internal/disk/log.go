package disk

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// A log lies at the very end of the file, past all HDF5 data. Numbers are
// little-endian, and each sum is a CRC-32C. Version 1 is:
//
//	body     the new bytes of each change, in any order
//	index    for each change, in the order of the file:
//	           8  its offset in the file
//	           8  its position in the body
//	           4  its length; no change crosses a multiple of 256 KiB
//	           4  the sum of its new bytes
//	           4  the sum of its old bytes, for each 512-byte sector that it touches
//	trailer    8  the offset of the body in the file
//	           8  the length of the body
//	           8  the length of the file once the log is applied
//	           4  the sum of the index and of these three numbers
//	           4  the version
//	           8  the magic string
const (
	logVersion  = 1
	logMagic    = "hdf5xlog"
	entrySize   = 24
	trailerSize = 40
	sector      = 512
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func sum(p []byte) uint32 { return crc32.Checksum(p, castagnoli) }

// appendEntry adds a change to an index.
func appendEntry(index []byte, e extent, before, after []byte) []byte {
	index = le.AppendUint64(index, uint64(e.off))
	index = le.AppendUint64(index, uint64(e.pos))
	index = le.AppendUint32(index, uint32(len(after)))
	index = le.AppendUint32(index, sum(after))
	for _, part := range split(before, e.off, sector) {
		index = le.AppendUint32(index, sum(part))
	}
	return index
}

// appendTrailer ends an index, of which the part before rest has the given sum.
func appendTrailer(rest []byte, sumSoFar uint32, base, body, size int64) []byte {
	for _, n := range []int64{base, body, size} {
		rest = le.AppendUint64(rest, uint64(n))
	}
	rest = le.AppendUint32(rest, crc32.Update(sumSoFar, castagnoli, rest))
	return append(le.AppendUint32(rest, logVersion), logMagic...)
}

// A foundLog is a whole log, and how the file's sectors compare with it.
type foundLog struct {
	base, body, size int64
	changes          []extent
	trailer          [trailerSize]byte

	applied, pending bool // some sector has its new bytes; some still has its old ones
	edited           bool // some sector has neither
}

var errTorn = errors.New("the log is torn")

// findLog returns the log at the end of a file of the given length, or nil if
// there is none, or only part of one.
func findLog(r io.ReaderAt, length int64) (*foundLog, error) {
	var trailer [trailerSize]byte
	if length < trailerSize {
		return nil, nil
	}
	end := length - trailerSize
	if err := readFull(r, trailer[:], end); err != nil || string(trailer[32:]) != logMagic {
		return nil, err
	}
	number := func(n int) int64 { return int64(le.Uint64(trailer[8*n:])) }
	log := &foundLog{base: number(0), body: number(1), size: number(2), trailer: trailer}
	// A dataset at the end of the file can hold anything, even a log.
	s, err := readSuperblock(r, length)
	if err != nil || s.end > end {
		return nil, err
	}
	if version := le.Uint32(trailer[28:]); version > logVersion {
		return nil, fmt.Errorf("the file ends in an unfinished commit of version %d, which needs a later hdf5x: %w", version, errors.ErrUnsupported)
	}
	if log.base < s.end || log.body < 0 || log.body > end-log.base || log.size < 0 || log.size > log.base {
		return nil, nil
	}
	hash := crc32.New(castagnoli)
	index := io.NewSectionReader(r, log.base+log.body, end-log.base-log.body)
	err = log.readIndex(r, bufio.NewReaderSize(io.TeeReader(index, hash), 64<<10))
	hash.Write(trailer[:24])
	if errors.Is(err, errTorn) || err == nil && !matches(hash.Sum32(), trailer[24:]) {
		return nil, nil
	}
	return log, err
}

// matches checks one of the sums that tell a whole log from a torn one.
func matches(computed uint32, stored []byte) bool { return computed == le.Uint32(stored) }

func (log *foundLog) readIndex(r io.ReaderAt, index *bufio.Reader) error {
	next := func(n int64) ([]byte, error) {
		p, err := index.Peek(int(n))
		if _, _ = index.Discard(len(p)); errors.Is(err, io.EOF) {
			err = errTorn
		}
		return p, err
	}
	buf := getBuffer()
	defer buffers.Put(buf)
	for last := int64(0); ; {
		if _, err := index.Peek(1); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		entry, err := next(entrySize)
		if err != nil {
			return err
		}
		n := int64(le.Uint32(entry[16:]))
		e := extent{off: int64(le.Uint64(entry)), pos: int64(le.Uint64(entry[8:]))}
		if n == 0 || e.off < last || e.off > log.size-n || e.off%zone+n > zone || e.pos < 0 || e.pos > log.body-n {
			return errTorn
		}
		e.end, last = e.off+n, e.off+n
		now, after := buf.a[:n], buf.b[:n]
		if err := errors.Join(readFull(r, now, e.off), readFull(r, after, log.base+e.pos)); err != nil {
			return err
		}
		if !matches(sum(after), entry[20:]) {
			return errTorn
		}
		oldSums, err := next(4 * ((e.end-1)/sector - e.off/sector + 1))
		if err != nil {
			return err
		}
		log.compare(e.off, now, after, oldSums)
		log.changes = append(log.changes, e)
	}
}

func (log *foundLog) compare(off int64, now, after, oldSums []byte) {
	for _, part := range split(now, off, sector) {
		isOld, isNew := sum(part) == le.Uint32(oldSums), bytes.Equal(part, after[:len(part)])
		log.applied = log.applied || isNew && !isOld
		log.pending = log.pending || isOld && !isNew
		log.edited = log.edited || !isOld && !isNew
		after, oldSums = after[len(part):], oldSums[4:]
	}
}
