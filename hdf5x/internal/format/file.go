// Package format reads the HDF5 file format, as version 4.0 of its specification
// describes it. It implements package store over an [io.ReaderAt], with one source
// file for each structure.
//
// No bytes can make it crash, hang or allocate past its limit:
//
//  1. Every field is read through a cursor, which cannot leave its structure.
//  2. A length is compared with the file's size, and with the limit, before it is allocated.
//  3. Every checksum is verified before its structure is used.
//  4. A search goes down one level at each step, so it cannot loop.
//  5. A traversal stops once it has visited more bytes than the file has.
package format

import (
	"io"
	"math"
	"sync/atomic"

	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A File is an HDF5 file as it was at one time. It assumes that what it has cached
// is still right. To see a SWMR writer's changes, get a new File from anew.
type File struct {
	*contents
	generation uint32 // keeps its entries in the cache apart from those of other times
	live       bool   // a writer may be changing the file, so read no more than is needed
	unpaged    bool   // it uses the pages that the cache has, and reads no others
	heap       *gheap.Heap
}

// contents is what all the Files of one Open have in common.
type contents struct {
	source  io.ReaderAt
	length  func() (int64, error)
	limit   uint64
	matches summer
	local   bool

	// From the superblock.
	widths
	base, root uint64
	allowsSWMR bool
	hasTail    bool
	extension  *header
	shared     []sharedIndex

	size        atomic.Uint64 // from base on
	generations atomic.Uint32
	cache       cache
}

var _ store.File = (*File)(nil)

// Open reads the superblock of the file in r. It calls size once, and again whenever
// a SWMR writer may have made the file longer. No structure may take more than
// maxRead bytes of memory, or store.Ordinary if that is more.
func Open(r io.ReaderAt, size func() (int64, error), maxRead int64) (*File, error) {
	return open(r, size, maxRead, checksumMatches)
}

func open(r io.ReaderAt, size func() (int64, error), maxRead int64, matches summer) (*File, error) {
	f := &File{contents: &contents{source: r, length: size, limit: uint64(max(maxRead, store.Ordinary)), matches: matches}}
	if err := f.measure(); err != nil {
		return nil, err
	}
	if err := f.readSuperblock(); err != nil {
		return nil, err
	}
	f.heap = f.newHeap()
	return f, nil
}

// measure notes that the file has grown. If it has shrunk, a read will say so.
func (f *File) measure() error {
	n, err := f.length()
	size := max(uint64(max(n, 0)), f.base) - f.base
	for known := f.size.Load(); err == nil && size > known && !f.size.CompareAndSwap(known, size); {
		known = f.size.Load()
	}
	return err
}

// anew returns a File that has read nothing yet.
func (f *File) anew(live bool) *File {
	g := &File{contents: f.contents, generation: f.generations.Add(1), live: live}
	g.heap = g.newHeap()
	return g
}

// withoutPages returns a File of the same time that reads no more than it needs.
func (f *File) withoutPages() *File {
	g := *f
	g.unpaged = true
	return &g
}

// HasTail reports whether the file goes on past the end that its superblock gives.
func (f *File) HasTail() bool { return f.hasTail }

// SetLocal says that the file is on disk, where many small reads cost little.
// It must precede other calls.
func (f *File) SetLocal() { f.local = true }

func (f *File) newHeap() *gheap.Heap {
	size := int64(f.size.Load())
	if f.live {
		size = math.MaxInt64 - int64(f.base)
	}
	return gheap.New(io.NewSectionReader(nearData{f}, 0, size), f.lengthSize, int64(f.limit))
}

// Root opens the root group.
func (f *File) Root() (store.Object, error) {
	o, err := f.Object(store.Address(f.root))
	if err == nil && o.Kind() != store.KindGroup {
		return nil, place{"root group", f.root}.damaged("it is not a group")
	}
	return o, err
}

// Object opens the object whose header is at the address.
func (f *File) Object(at store.Address) (store.Object, error) {
	if f.live { // A shape must not be newer than the chunk index that is used with it.
		f = f.anew(true)
	}
	h, err := f.header(uint64(at))
	if err != nil {
		return nil, err
	}
	switch h.kind {
	case store.KindGroup:
		return group{h}, nil
	case store.KindDataset:
		d := new(dataset)
		d.now.Store(h)
		return d, nil
	case store.KindNamedType:
		return namedType{h}, nil
	}
	return nil, place{"object header", h.address}.damaged("it describes no group, dataset or type")
}

// Base returns the size of the user block, which comes before the superblock.
func (f *File) Base() int64 { return int64(f.base) }

// UserBlock returns a copy of it.
func (f *File) UserBlock() ([]byte, error) {
	return store.ReadUserBlock(f.source, f.Base(), store.Limit(f.limit))
}

// Live reports whether a SWMR writer had the file open, or had died in it, when it was opened.
func (f *File) Live() bool { return f.live }

// Close does nothing. The reader belongs to the caller, and the rest is memory.
func (f *File) Close() error { return nil }
