// Package gheap reads the global heap of an HDF5 file, which holds its
// variable-length strings and sequences. The file's addresses and lengths must
// take 8 bytes.
//
// libhdf5 reads them one at a time, and believes their lengths and indexes.
// This package checks both, and needs no lock.
package gheap

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/fifo"
)

// ErrDamaged is matched by every error that blames the file's bytes.
var ErrDamaged = errors.New("damaged string or sequence")

// An ID stands for a string or sequence in a dataset: the number of its
// elements, the address of a collection, and an index in that.
type ID [16]byte

func (id *ID) address() uint64 { return binary.LittleEndian.Uint64(id[4:]) }
func (id *ID) index() int      { return int(binary.LittleEndian.Uint32(id[12:])) }

// Len returns the number of elements that id claims.
func (id *ID) Len() int {
	if id.address() == 0 { // never written
		return 0
	}
	return int(binary.LittleEndian.Uint32(id[:]))
}

// Elements need not be in the order of the heap, so a read may keep as much of
// it as libhdf5 would. Little is kept for the next.
const busyBytes, idleBytes = 32 << 20, 2 << 20

// A Heap is safe for concurrent use. Its file must not change.
type Heap struct {
	file    *io.SectionReader
	largest int64
	loaded  fifo.Cache[uint64, *collection]
}

// New returns the heap of the file whose addresses start at file's offset zero.
// A collection of more than largest bytes gives ErrLimit.
func New(file *io.SectionReader, largest int64) *Heap { return &Heap{file: file, largest: largest} }

// ErrLimit reports a collection that is too large to load.
var ErrLimit = errors.New("a collection of strings or sequences exceeds the limit")

// Rest frees most of what reading has loaded.
func (h *Heap) Rest() { h.loaded.Trim(idleBytes) }

// A Cursor reads objects for one goroutine.
type Cursor struct {
	Heap    *Heap
	address uint64
	current *collection
}

// Object returns the bytes of id's elements, each of which takes size. The
// caller must not change them.
func (c *Cursor) Object(id *ID, size int) ([]byte, error) {
	n := id.Len()
	if n == 0 {
		return nil, nil
	}
	if id.address() != c.address {
		next, err := c.Heap.collection(id.address())
		if err != nil {
			return nil, err
		}
		c.address, c.current = id.address(), next
	}
	object := c.current.object(id.index())
	if len(object) != n*size || len(object) < n {
		return nil, fmt.Errorf("%w: it claims %d bytes, and the heap has %d", ErrDamaged, uint(n*size), len(object))
	}
	return object, nil
}

// A collection is a header, then objects. Each of those is a header, then its
// bytes, padded to a multiple of 8. Both kinds of header end with a size.
type collection struct {
	data    []byte
	offsets []int // of each object's header, by index; zero if there is none
}

const (
	signature  = "GCOL\x01"
	headerSize = 16
)

func sizeIn(header []byte) uint64 { return binary.LittleEndian.Uint64(header[8:]) }

func (c *collection) object(index int) []byte {
	if index >= len(c.offsets) || c.offsets[index] == 0 {
		return nil
	}
	rest := c.data[c.offsets[index]:]
	return rest[headerSize:][:sizeIn(rest)]
}

func (h *Heap) collection(address uint64) (*collection, error) {
	if c, ok := h.loaded.Get(address); ok {
		return c, nil
	}
	c, err := h.load(address)
	if err != nil {
		return nil, err
	}
	h.loaded.Put(address, c, len(c.data)+8*cap(c.offsets), busyBytes)
	return c, nil
}

func (h *Heap) load(address uint64) (*collection, error) {
	damaged := func() error { return fmt.Errorf("%w: there is no sound heap at %d", ErrDamaged, address) }
	room := uint64(h.file.Size()) - min(address, uint64(h.file.Size()))
	if room < headerSize {
		return nil, damaged()
	}
	header := make([]byte, headerSize)
	if _, err := h.file.ReadAt(header, int64(address)); err != nil {
		return nil, err
	}
	size := sizeIn(header)
	if string(header[:len(signature)]) != signature || size < headerSize || size > room {
		return nil, damaged()
	}
	if int64(size) > h.largest {
		return nil, ErrLimit
	}
	c := &collection{data: make([]byte, size)}
	if _, err := h.file.ReadAt(c.data, int64(address)); err != nil {
		return nil, err
	}
	if !c.findObjects() {
		return nil, damaged()
	}
	return c, nil
}

// findObjects sets c.offsets, and reports whether each object lies within c.
func (c *collection) findObjects() bool {
	for at := headerSize; len(c.data)-at >= headerSize; {
		index, size := int(binary.LittleEndian.Uint16(c.data[at:])), sizeIn(c.data[at:])
		if index == 0 { // the free space, which comes last
			break
		}
		if size > uint64(len(c.data)-at-headerSize) {
			return false
		}
		next := at + headerSize + int(size+7)&^7
		if index >= len(c.offsets) {
			more := min((len(c.data)-at)/(next-at), 1<<16) // if the rest are like this one
			c.offsets = slices.Grow(c.offsets, index+1+more-len(c.offsets))
			c.offsets = c.offsets[:cap(c.offsets)]
		}
		c.offsets[index], at = at, next
	}
	return true
}
