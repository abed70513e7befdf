package hdf5x

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"math"
	"reflect"

	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// A reader moves elements of a dataset into a slice.
type reader[T any] struct {
	access
	decoder convert.Decoder
	per     int // values of T for each element
	dst     []T
	source  convert.Source
}

// conversion finds the plan between T and an element of type t or, if that is
// an array which T cannot hold, each of the per elements in it.
func conversion[T, P any](t *dtype.Type, find func(*dtype.Type, reflect.Type) (P, error)) (plan P, per int, err error) {
	plan, err = find(t, reflect.TypeFor[T]())
	if elem, dims := t.Flatten(); err != nil && dims != nil {
		if inner, innerErr := find(elem, reflect.TypeFor[T]()); innerErr == nil {
			return inner, grid.Product(dims...), nil
		}
	}
	return plan, 1, err
}

func withReader[T any](d *Dataset, f func(*reader[T]) error) error {
	return d.use("read", func(a access) (err error) {
		r := &reader[T]{access: a}
		r.source.Allowance.Store(a.file.maxRead)
		if r.source.Heap = a.heap; a.heap != nil {
			defer a.heap.Rest()
		}
		if r.decoder, r.per, err = conversion[T](a.elem, types.Decoder); err != nil {
			return err
		}
		// Even where T skips them, libhdf5 would allocate for each.
		if !a.sized && a.elem.Contains((*dtype.Type).IsNewReference) {
			return convert.ErrNewReference
		}
		if err := a.checkElements(); err != nil {
			return err
		}
		return a.file.explainLimit(f(r))
	})
}

// allocate makes dst hold n elements.
func (r *reader[T]) allocate(n int) error {
	g := reflect.TypeFor[T]()
	size := r.per * int(g.Size())
	if !r.decoder.Direct && pointsElsewhere(g) {
		size += r.elem.Size
	}
	if err := r.file.checkSize(n, max(size, 1)); err != nil {
		return err
	}
	r.dst = make([]T, n*r.per)
	r.source.Allowance.Add(-int64(len(r.dst)) * int64(g.Size()))
	return nil
}

// pointsElsewhere reports whether a value of type g needs memory beyond its own.
func pointsElsewhere(g reflect.Type) bool {
	switch g.Kind() {
	case reflect.Array:
		return pointsElsewhere(g.Elem())
	case reflect.Struct:
		for field := range g.Fields() {
			if pointsElsewhere(field.Type) {
				return true
			}
		}
		return false
	}
	return g.Kind() > reflect.Complex128
}

// read fills dst with the elements of s.
func (r *reader[T]) read(s grid.Selection) error {
	if s.Len() == 0 {
		return nil
	}
	if r.offset > 0 {
		if done, err := r.readDirect(s); done {
			return err
		}
	}
	if r.decodes() {
		cells := s.Cells(r.Chunk)
		small := cells <= max(chunkCacheBytes/r.chunkBytes, 1)
		// Slivers of chunks need a cache, and only that of libhdf5 sees writes.
		sliver := grid.Product(cells, r.chunkBytes) <= h5.ChunkCacheSize && s.Len() < cells*r.chunkLen/4
		if r.frozen || !sliver {
			return r.readChunks(s, small && r.frozen)
		}
	}
	if r.decoder.Direct && r.oneCall(s) {
		return r.fetchSelection(s, convert.Bytes(r.dst), nil)
	}
	shape, size := r.pieces(s)
	begin := r.readPiece
	if r.frozen && r.HasFill && r.Chunk != nil && r.elem.HasPointers() {
		shape, begin = r.Chunk, r.readOrFill
	}
	return r.eachTile(s, shape, size, chunkSteps{begin: begin, code: r.placePiece})
}

// readOrFill reads from one chunk of strings that have a fill value, as in
// netCDF-4. If it was never written, libhdf5 tries to store copies of that
// value in the file, and fails where the file is read-only.
func (r *reader[T]) readOrFill(j *chunkJob) (bool, error) {
	_, err := r.readPiece(j)
	if native := soleFailure(err); native == nil || !errors.Is(native, h5.ErrWrite) {
		return false, err
	}
	return false, h5.Do(func(l h5.Lib) error {
		return r.withFill(l, func(fill []byte) error { return r.place(j, bytes.Repeat(fill, j.Len()), nil) })
	})
}

// soleFailure returns err if it is one native call's failure, with no other joined to it.
func soleFailure(err error) *h5.Error {
	native, _ := err.(*h5.Error) //nolint:errorlint // looking inside would drop the others
	return native
}

// inPlace returns the bytes of dst that a tile can be read straight into, if any.
func (r *reader[T]) inPlace(t grid.Tile) []byte {
	if at, ok := t.Span(); ok && r.decoder.Direct {
		return convert.Bytes(r.values(at, t.Len()))
	}
	return nil
}

// readPiece has libhdf5 read a tile, and reports whether it is left in j.chunk for placePiece.
func (r *reader[T]) readPiece(j *chunkJob) (unplaced bool, err error) {
	if raw := r.inPlace(j.Tile); raw != nil {
		return false, r.fetchSelection(j.Selection, raw, nil)
	}
	raw := sized(&j.chunk, j.Len()*r.elem.Size)
	if r.elem.HasPointers() {
		return false, r.fetchSelection(j.Selection, raw, func() error { return r.placePiece(j) })
	}
	return true, r.fetchSelection(j.Selection, raw, nil)
}

func (r *reader[T]) placePiece(j *chunkJob) error { return r.place(j, j.chunk, nil) }

func (r *reader[T]) fetchSelection(s grid.Selection, raw []byte, use func() error) error {
	return h5.Do(func(l h5.Lib) error {
		if _, err := r.verify(l, s); err != nil {
			return err
		}
		return r.transfer(l, s, func(t h5.Transfer) error { return r.fetch(l, t, raw, use) })
	})
}

// fetch reads elements into raw, and calls use, unless it is nil, while their
// strings are valid.
func (r *reader[T]) fetch(l h5.Lib, t h5.Transfer, raw []byte, use func() error) (err error) {
	if r.elem.HasPointers() {
		err = r.fetchVariable(l, t, raw, use)
	} else {
		if r.Unfilled {
			clear(raw)
		}
		if err = l.Dread(t, raw); err == nil && use != nil {
			return use()
		}
	}
	// A missing filter matters only if a chunk went through it, so ask only now.
	if native := soleFailure(err); native != nil && (native.Err == nil || errors.Is(native, fs.ErrNotExist)) {
		return cmp.Or(r.checkFilters(l), err)
	}
	return r.readFailed(err)
}

func (r *reader[T]) fetchVariable(l h5.Lib, t h5.Transfer, raw []byte, use func() error) (err error) {
	limit := max(r.source.Allowance.Load(), 0)
	if !r.ours {
		fileSize := int64(math.MaxInt64) // for the sources of a virtual dataset
		if r.Layout != h5.Virtual {
			if fileSize, err = r.file.size(l); err != nil {
				return err
			}
		}
		if err := l.DcheckLengths(t, r.elem, raw, limit, fileSize); err != nil {
			return err
		}
	}
	clear(raw)
	return l.DreadVariable(t, raw, limit, use)
}

// readChunks reads the stored chunks that s touches, and decodes them on all
// cores. If keep is set, those that s takes only part of are cached.
func (r *reader[T]) readChunks(s grid.Selection, keep bool) error {
	return r.eachTile(s, r.Chunk, r.chunkBytes, chunkSteps{
		begin: func(j *chunkJob) (bool, error) {
			if chunk, ok := r.decoded.get(j.Origin); ok {
				return false, r.place(j, chunk, r.Chunk)
			}
			err := h5.Do(func(l h5.Lib) error { return r.readStored(l, j) })
			if err != nil || len(j.stored) > 0 {
				return true, err
			}
			return r.readPiece(j)
		},
		code: func(j *chunkJob) error {
			if len(j.stored) == 0 {
				return r.placePiece(j)
			}
			if whole := r.inPlace(j.Tile); len(whole) == r.chunkBytes {
				return r.decodeChunk(j, whole)
			}
			buf := &j.chunk
			cached := keep && !covers(j.Tile, r.Chunk, r.firstDims)
			if cached {
				buf = new([]byte)
			}
			chunk := sized(buf, r.chunkBytes)
			if err := r.decodeChunk(j, chunk); err != nil {
				return err
			}
			if cached {
				r.decoded.put(j.Origin, chunk, len(chunk))
			}
			return r.place(j, chunk, r.Chunk)
		},
	})
}

// place puts a tile's elements in dst. raw holds a cell of the given shape or,
// if that is nil, the tile alone.
func (r *reader[T]) place(j *chunkJob, raw []byte, shape []int) error {
	for run := range j.Runs(shape) {
		if err := r.placeRun(j, run, raw[run.From*r.elem.Size:]); err != nil {
			return err
		}
	}
	return nil
}

// placeRun puts a run that starts at src in dst.
func (r *reader[T]) placeRun(j *chunkJob, run grid.Run, src []byte) error {
	size := r.elem.Size
	if r.decoder.Direct {
		gather(convert.Bytes(r.values(run.At, run.Len)), src, size, run.Step)
		return nil
	}
	if run.Step > 1 {
		packed := sized(&j.read, run.Len*size)
		gather(packed, src, size, run.Step)
		src = packed
	}
	return r.decode(run.At, run.Len, src)
}

func (r *reader[T]) decode(at, n int, src []byte) error {
	return convert.Decode(r.decoder, r.values(at, n), src, &r.source)
}

// values returns the part of dst that holds n elements.
func (r *reader[T]) values(at, n int) []T { return r.dst[at*r.per : (at+n)*r.per] }

// gather fills dst with every step'th element of src.
func gather(dst, src []byte, size, step int) {
	switch {
	case step == 1:
		copy(dst, src)
	case size == 4:
		for i := 0; i < len(dst); i += 4 {
			*(*[4]byte)(dst[i:]) = [4]byte(src[i*step:])
		}
	case size == 8:
		for i := 0; i < len(dst); i += 8 {
			*(*[8]byte)(dst[i:]) = [8]byte(src[i*step:])
		}
	default:
		for i := 0; i < len(dst); i += size {
			copy(dst[i:i+size], src[i*step:])
		}
	}
}
