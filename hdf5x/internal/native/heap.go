//go:build cgo

package native

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/disk"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A sharedHeap is what all users of one file know about it. Most of that concerns its
// global heap, where strings and sequences are. libhdf5 believes the lengths and
// indexes there, so package gheap reads them from the disk instead, once libhdf5
// has written its changes.
type sharedHeap struct {
	disk  *disk.File
	users int // under heaps.mu

	// Readers hold lock from fetching elements until their strings are decoded.
	// It comes before the gate's.
	lock sync.RWMutex

	// Under the gate's lock.
	changes, flushed uint64

	// Also shared by all users of the file, and under the gate's lock.
	isNew     bool                   // libhdf5 has written every byte of it
	measured  map[store.Address]bool // the datasets in which wrongSizes has found none
	deletions uint64
	pins      []*pin

	// libhdf5 reads the heap after all if the file is new, so that it has written
	// every byte itself, or if other code can make changes that we do not see.
	trusted atomic.Bool
}

var heaps struct {
	mu     sync.Mutex
	byDisk map[*disk.File]*sharedHeap
}

func joinHeap(d *disk.File, isNew bool) *sharedHeap {
	heaps.mu.Lock()
	defer heaps.mu.Unlock()
	h := heaps.byDisk[d]
	if h == nil {
		h = &sharedHeap{disk: d, changes: 1} // a heap that came in a cache image is not in its place until a flush
		h.isNew, h.measured = isNew, make(map[store.Address]bool)
		h.trusted.Store(isNew || d == nil || d.Joined())
		if heaps.byDisk == nil {
			heaps.byDisk = make(map[*disk.File]*sharedHeap)
		}
		heaps.byDisk[d] = h
	}
	h.users++
	return h
}

func (h *sharedHeap) leave() {
	heaps.mu.Lock()
	defer heaps.mu.Unlock()
	if h.users--; h.users == 0 {
		delete(heaps.byDisk, h.disk)
	}
}

// changeHeap is change for a step that, if it may, adds or removes strings or sequences.
func (f *file) changeHeap(may bool, size int64, step func(h5.Lib) error) error {
	if !may || f.heap.trusted.Load() {
		return f.change(size, step)
	}
	return f.changeHeapAlone(size, step)
}

// changeValues is change for a step that adds or removes values of type t.
//
// Nothing reads the strings of a stage until [stage.Open] has counted them as one
// change. So readers need not wait for them, and Copy does not flush for each.
func (o *object) changeValues(t *dtype.Type, size int64, step func(h5.Lib) error) error {
	if t.HasNewReferences() { // whose heap we read ourselves even in a trusted file
		return o.file.changeHeapAlone(size, step)
	}
	return o.file.changeHeap(t.HasPointers() && !o.staged, size, step)
}

func (f *file) changeHeapAlone(size int64, step func(h5.Lib) error) error {
	f.heap.lock.Lock()
	defer f.heap.lock.Unlock()
	return f.change(size, func(l h5.Lib) error {
		defer func() { f.heap.changes++ }()
		return step(l)
	})
}

// A heapView is one user's way into the heap.
type heapView struct {
	known bool  // the next two are
	base  int64 // where addresses count from
	usual bool  // they and lengths take 8 bytes, so a type's Stored form is right

	heap    *gheap.Heap
	changes uint64 // that heap has
}

// hasUsualSizes reports whether the Stored form of every type is the file's.
func (f *file) hasUsualSizes(l h5.Lib) (_ bool, err error) {
	if v := &f.view; !v.known {
		v.base, v.usual, err = l.Addressing(f.ID)
		v.known = err == nil
	}
	return f.view.usual, err
}

// currentHeap returns the heap, or nil if libhdf5 is to read what values of type t
// have there. The caller holds heap.lock, or is done with the result before it leaves the gate.
//
// References of HDF5 1.12 are always read as they are stored: libhdf5 would tell
// what they point at only by opening it, even in another file.
func (f *file) currentHeap(l h5.Lib, t *dtype.Type) (*gheap.Heap, error) {
	h, v := f.heap, &f.view
	trusted, asStored := h.trusted.Load(), t.HasNewReferences()
	if trusted && !asStored {
		return nil, nil
	}
	switch usual, err := f.hasUsualSizes(l); {
	case err == nil && asStored && (!usual || f.Disk == nil):
		return nil, errNewReference
	case err != nil || !usual:
		return nil, err
	case trusted:
		h.changes++ // nobody has been counting
	}
	if h.flushed != h.changes {
		if err := f.Lost(l.Fflush(f.ID)); err != nil {
			return nil, err
		}
		h.flushed = h.changes
	}
	if v.heap == nil || v.changes != h.flushed {
		v.heap, v.changes = gheap.New(fromBase{f.Disk, v.base}, 8, int64(max(f.limit, store.Ordinary))), h.flushed
	}
	return v.heap, nil
}

// fromBase is the part of a file that addresses count in. It grows with the file.
type fromBase struct {
	disk *disk.File
	base int64
}

func (b fromBase) ReadAt(p []byte, off int64) (int, error) { return b.disk.ReadAt(p, b.base+off) }
func (b fromBase) Size() int64                             { return max(b.disk.Size()-b.base, 0) }

// stow returns values that libhdf5 has read in their Stored form, with a heap of their own.
func stow(t *dtype.Type, raw []byte) ([]byte, *gheap.Heap) {
	stored, heap := make([]byte, len(raw)/t.Size*t.StoredSize()), gheap.NewPrivate()
	convert.Stow(t, stored, raw, heap)
	return stored, heap
}

var errNewReference = store.Errorf(errors.ErrUnsupported,
	"references of HDF5 1.12 in an adopted file, in one with short addresses, or as a fill value, can be read only with Open")
