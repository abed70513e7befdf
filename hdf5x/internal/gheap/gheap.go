// Package gheap reads the global heap of an HDF5 file, which holds its
// variable-length strings and sequences.
//
// libhdf5 reads them one at a time, and believes their lengths and indexes.
// This package checks both, and needs no lock.
package gheap

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/fifo"
)

var (
	// ErrDamaged is matched by every error that blames the file's bytes.
	ErrDamaged = errors.New("damaged string or sequence")

	// ErrLimit is matched by the refusal of a collection that is too large to load.
	ErrLimit = errors.New("too large to read")
)

// An ID stands for a string or sequence among a file's elements: the number of
// its own elements in 4 bytes, the address of a collection, and a 4-byte index.
type ID []byte

func (id ID) address() uint64 { return Uint(id[4 : len(id)-4]) }
func (id ID) index() int      { return int(binary.LittleEndian.Uint32(id[len(id)-4:])) }

// IsNull reports whether id was never written, or stands for a NULL pointer.
func (id ID) IsNull() bool { return id.address() == 0 }

// Len returns the number of elements that id claims.
func (id ID) Len() int {
	if id.IsNull() {
		return 0
	}
	return int(binary.LittleEndian.Uint32(id))
}

// Uint decodes a little-endian number of any width, or gives math.MaxUint64.
func Uint(b []byte) (v uint64) {
	if len(b) == 8 {
		return binary.LittleEndian.Uint64(b)
	}
	for i, digit := range b {
		if i >= 8 && digit != 0 {
			return math.MaxUint64
		}
		v |= uint64(digit) << (8 * i)
	}
	return v
}

// A read may jump about in the heap, so it caches as much as libhdf5 would: busyBytes.
// Between reads the cache shrinks to idleBytes.
const busyBytes, idleBytes = 32 << 20, 2 << 20

// A File holds a heap. Its addresses start at offset zero.
type File interface {
	io.ReaderAt
	Size() int64
}

// A Heap is safe for concurrent use. It keeps what it has read, so it may not find
// an object that is added later. Such additions do no harm to the other objects,
// if each read of the file sees all of a write or none of it.
type Heap struct {
	file       File
	lengthSize int
	largest    int64
	loaded     fifo.Cache[uint64, *collection]
	private    *collection // nil in the heap of a file
}

// New returns the heap of a file whose lengths take lengthSize bytes.
// A collection of more than largest bytes gives ErrLimit.
func New(file File, lengthSize int, largest int64) *Heap {
	return &Heap{file: file, lengthSize: lengthSize, largest: largest}
}

// Rest frees most of what reading has loaded.
func (h *Heap) Rest() { h.loaded.Trim(idleBytes) }

// Object returns an object of the collection at address. The caller must not change it.
func (h *Heap) Object(address uint64, index int) ([]byte, error) {
	c, err := h.collection(address)
	if err != nil {
		return nil, err
	}
	object := c.object(index)
	if object == nil {
		return nil, fmt.Errorf("%w: the global heap at %d has no object %d", ErrDamaged, address, index)
	}
	return object, nil
}

// A Cursor reads objects for one goroutine.
type Cursor struct {
	Heap    *Heap
	address uint64
	current *collection
}

// Object returns the bytes of id's elements, each of which takes size. The
// caller must not change them.
func (c *Cursor) Object(id ID, size int) ([]byte, error) {
	n := id.Len()
	if n == 0 {
		return nil, nil
	}
	if address := id.address(); address != c.address {
		next, err := c.Heap.collection(address)
		if err != nil {
			return nil, err
		}
		c.address, c.current = address, next
	}
	object := c.current.object(id.index())
	if len(object) != n*size || len(object) < n {
		return nil, fmt.Errorf("%w: it claims %d bytes, and the global heap at %d has %d", ErrDamaged, uint(n*size), c.address, len(object))
	}
	return object, nil
}

// A collection is a header, then objects. Each of those is a header, then its
// bytes. Both kinds of header have a size from their ninth byte on, and all
// three parts are padded to a multiple of 8.
type collection struct {
	data       []byte
	lengthSize int
	offsets    []int // of each object's header, by index; zero if there is none
}

const signature = "GCOL\x01"

func padded(n int) int { return (n + 7) &^ 7 }

func (c *collection) headerSize() int             { return padded(8 + c.lengthSize) }
func (c *collection) sizeIn(header []byte) uint64 { return Uint(header[8:][:c.lengthSize]) }

func (c *collection) object(index int) []byte {
	if index >= len(c.offsets) || c.offsets[index] == 0 {
		return nil
	}
	rest := c.data[c.offsets[index]:]
	return rest[c.headerSize():][:c.sizeIn(rest)]
}

func (h *Heap) collection(address uint64) (*collection, error) {
	if h.private != nil {
		return h.private, nil
	}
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

// usualSize is that of most collections, and the least that libhdf5 makes.
const usualSize = 4096

// load takes a collection from a single read, because libhdf5 may enlarge and
// rewrite it between two.
func (h *Heap) load(address uint64) (*collection, error) {
	damaged := func() error { return fmt.Errorf("%w: there is no sound global heap at %d", ErrDamaged, address) }
	room := func() uint64 { return max(uint64(h.file.Size()), address) - address }
	c := &collection{lengthSize: h.lengthSize}
	size := min(room(), usualSize)
	if size < uint64(c.headerSize()) {
		return nil, damaged()
	}
	for size > uint64(len(c.data)) {
		c.data = make([]byte, size)
		if n, err := h.file.ReadAt(c.data, int64(address)); n < len(c.data) {
			return nil, fmt.Errorf("the global heap at %d: %w", address, err)
		}
		size = c.sizeIn(c.data)
		if string(c.data[:len(signature)]) != signature || size < uint64(c.headerSize()) || size > room() {
			return nil, damaged()
		}
		if int64(size) > h.largest {
			return nil, fmt.Errorf("%w: the global heap at %d takes %d bytes, which exceeds MaxRead", ErrLimit, address, size)
		}
	}
	if c.data = c.data[:size]; !c.findObjects() {
		return nil, damaged()
	}
	return c, nil
}

// findObjects sets c.offsets, and reports whether each object lies within c.
func (c *collection) findObjects() bool {
	headerSize := c.headerSize()
	for at := headerSize; len(c.data)-at >= headerSize; {
		index, size := int(binary.LittleEndian.Uint16(c.data[at:])), c.sizeIn(c.data[at:])
		if index == 0 { // the free space, which comes last
			break
		}
		if size > uint64(len(c.data)-at-headerSize) {
			return false
		}
		next := at + headerSize + padded(int(size))
		if index >= len(c.offsets) {
			more := min((len(c.data)-at)/(next-at), 1<<16) // if the rest are like this one
			c.offsets = slices.Grow(c.offsets, index+1+more-len(c.offsets))
			c.offsets = c.offsets[:cap(c.offsets)]
		}
		c.offsets[index], at = at, next
	}
	return true
}
