package hdf5x

import (
	"errors"
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// In a file on disk that cannot change, libhdf5 holds nothing that the disk does
// not. Contiguous datasets, and strings and sequences, are then read straight
// from its descriptor: outside the lock, and long runs on all cores.

var errTruncated = errors.New("the file is truncated")

// describeDirect finds what can be read from the descriptor. Addresses count from base.
func (s *fileState) describeDirect(l h5.Lib, id h5.ID, st *storage, base int64) error {
	// Code that has had an id may have mounted other files in this one.
	if !st.frozen || s.Disk == nil || s.Lent(l) {
		return nil
	}
	// Fill values reach strings only through libhdf5.
	if st.elem.HasPointers() && st.sized && !st.HasFill {
		size, err := s.size(l)
		if err != nil {
			return err
		}
		st.heap = gheap.New(io.NewSectionReader(s.Disk, base, size-base), 8, max(s.maxRead, ordinaryBytes))
		st.elem = st.elem.Stored()
	}
	if st.Layout != h5.Contiguous || st.External != nil || !st.verbatim() {
		return nil
	}
	stored, err := l.DstorageSize(id)
	if err == nil && stored > 0 && stored >= int64(grid.Product(grid.Product(st.firstDims...), st.elem.Size)) {
		st.offset, err = l.Doffset(id)
	}
	return err
}

// readDirect reads s, unless that would take so many small reads that libhdf5,
// which has a buffer for those, is faster.
func (r *reader[T]) readDirect(s grid.Selection) (done bool, err error) {
	if start, ok := s.Offset(r.firstDims); ok {
		return true, r.readRun(start, s.Len())
	}
	const page = 4 << 10
	size, last := r.elem.Size, len(s.Count)-1
	// A system call costs as much as copying four pages. libhdf5 is slow at strides.
	if row := r.firstDims[last] * size; row < page || row < 4*page && s.Stride[last] == 1 {
		return false, nil
	}
	j := getChunkJob()
	defer j.release()
	for j.Tile = range s.Tiles(r.firstDims) { // just one
		for run := range j.Runs(r.firstDims) {
			span := ((run.Len-1)*run.Step + 1) * size
			if span > directPieceBytes || run.Step*size > page { // all runs are alike, so this is the first
				return false, nil
			}
			raw := sized(&j.chunk, span)
			if err := r.readAt(raw, run.From); err != nil {
				return true, err
			}
			if err := r.placeRun(j, run, raw); err != nil {
				return true, err
			}
		}
	}
	return true, nil
}

// readAt fills raw, from the given element on.
func (a access) readAt(raw []byte, start int) error {
	_, err := a.file.Disk.ReadAt(raw, a.offset+int64(start)*int64(a.elem.Size))
	if errors.Is(err, io.EOF) {
		return errTruncated
	}
	return err
}

// readRun reads n consecutive elements, which start at the given one.
func (r *reader[T]) readRun(start, n int) error {
	size := r.elem.Size
	piece := max(directPieceBytes/size, 1)
	if r.decoder.Direct {
		piece *= 8 // there is no buffer to keep in the cache
	}
	if n <= piece {
		return r.readPieceOfRun(start, 0, n)
	}
	return onAllCores((n+piece-1)/piece, r.width(piece*size), func(i int) error {
		return r.readPieceOfRun(start, i*piece, min(piece, n-i*piece))
	})
}

// directPieceBytes is how much one core reads and converts at a time.
const directPieceBytes = 256 << 10

func (r *reader[T]) readPieceOfRun(start, at, n int) error {
	if r.decoder.Direct {
		return r.readAt(convert.Bytes(r.values(at, n)), start+at)
	}
	j := getChunkJob()
	defer j.release()
	raw := sized(&j.chunk, n*r.elem.Size)
	if err := r.readAt(raw, start+at); err != nil {
		return err
	}
	return r.decode(at, n, raw)
}

// onAllCores calls f for 0 to n-1, up to width at once, and returns the error of
// the lowest that fails.
func onAllCores(n, width int, f func(int) error) (err error) {
	var (
		next    atomic.Int64
		mu      sync.Mutex
		failed  = n
		helpers sync.WaitGroup
	)
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			if e := f(i); e != nil {
				next.Store(int64(n))
				mu.Lock()
				if i < failed {
					failed, err = i, e
				}
				mu.Unlock()
			}
		}
	}
	for range min(n, width, runtime.GOMAXPROCS(0)) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
	return err
}
