package convert

import (
	"fmt"
	"math/bits"
	"reflect"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A job is the state of one conversion.
type job struct {
	encode bool
	file   File // that references point into

	allowance   *atomic.Int64 // bytes that decoding may still allocate
	objects     gheap.Cursor
	mustBeExact bool // decoding may not round a float to a float64

	// Encoding puts strings and sequences in pinned blocks.
	block  []byte
	pinner runtime.Pinner
	heap   int64 // the bytes that they will take in a file
	refs   []store.NewRef
}

func (j *job) direction(file, mem column) (dst, src column) {
	if j.encode {
		return file, mem
	}
	return mem, file
}

// spend takes n values of the given size from the allowance.
func (j *job) spend(n, size int) error {
	over, bytes := bits.Mul64(uint64(n), uint64(max(size, 1)))
	if over != 0 || bytes > uint64(max(j.allowance.Load(), 0)) || j.allowance.Add(-int64(bytes)) < 0 {
		return fmt.Errorf("%w: its values take more memory than MaxRead allows", ErrTooLarge)
	}
	return nil
}

// newValues allocates n values of the Go type g.
func (j *job) newValues(g reflect.Type, n int) (column, error) {
	size := int(g.Size())
	switch err := j.spend(n, size); {
	case err != nil:
		return column{}, err
	case g.Kind() <= reflect.Complex128: // the collector need not know their type
		return column{pointerTo(make([]uint64, (n*size+7)/8)), size}, nil
	case n == 1:
		return column{reflect.New(g).UnsafePointer(), size}, nil
	}
	return column{reflect.MakeSlice(reflect.SliceOf(g), n, n).UnsafePointer(), size}, nil
}

// heapOverhead is what a file adds to each string or sequence: a header,
// alignment, and a pointer larger than ours.
const heapOverhead = 32

// pinned returns n zero bytes that C may read until the Buffer is released.
func (j *job) pinned(n int) []byte {
	const smallest, largest = 256, 1 << 20
	j.heap += int64(n) + heapOverhead
	start := (len(j.block) + 7) &^ 7
	if start+n > cap(j.block) {
		j.block = make([]byte, 0, max(n, smallest, min(2*cap(j.block), largest)))
		start = 0
	}
	if start == 0 {
		j.pinner.Pin(unsafe.SliceData(j.block))
	}
	j.block = j.block[:start+n]
	return j.block[start:]
}

// A Buffer holds values in the file's form. The zero value is ready; it may
// be reused, and must be released.
type Buffer struct {
	Bytes []byte
	Refs  []store.NewRef // what is missing from Bytes, for [store.Editor.Refer]
	File  File           // in: where the values will be stored, if they have references
	job   job
}

// fill encodes n values into Bytes.
func (b *Buffer) fill(p *plan, values unsafe.Pointer, n int) error {
	b.job.file = b.File
	defer b.finish()
	return p.packed(&b.job, pointerTo(b.Bytes), values, n)
}

func (b *Buffer) finish() { b.Refs, b.job.refs, b.job.file = b.job.refs, nil, nil }

// Reset releases b, then makes Bytes n zeros.
func (b *Buffer) Reset(n int) {
	b.Release()
	b.job.encode, b.job.heap = true, 0
	b.Bytes = append(b.Bytes[:0], make([]byte, n)...)
}

// Release unpins the strings and sequences that Bytes points at.
func (b *Buffer) Release() {
	if b.Refs = nil; len(b.job.block) > 0 {
		b.job.pinner.Unpin()
		clear(b.job.block)
		b.job.block = b.job.block[:0]
	}
}

// StoredSize returns the most bytes that the values can take in a file, whose
// heaps may be half empty.
func (b *Buffer) StoredSize() int64 { return int64(len(b.Bytes)) + 2*b.job.heap }

// Footprint returns the memory that b keeps for reuse.
func (b *Buffer) Footprint() int { return cap(b.Bytes) + cap(b.job.block) }

// A sliceHeader is any Go slice.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

// loadPointer reads a C pointer, which a packed compound may leave unaligned.
func loadPointer(at unsafe.Pointer) (p unsafe.Pointer) {
	*(*uintptr)(unsafe.Pointer(&p)) = *(*uintptr)(at)
	return p
}

// storePointer writes the address of pinned memory for C to read.
func storePointer(at unsafe.Pointer, pinned []byte) {
	*(*uintptr)(at) = uintptr(pointerTo(pinned))
}

// storeSequence writes an hvl_t of n elements, which are in pinned memory.
func storeSequence(at unsafe.Pointer, n int, pinned []byte) {
	*(*int)(at) = n
	storePointer(unsafe.Add(at, dtype.PointerSize), pinned)
}
