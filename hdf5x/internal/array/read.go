package array

import (
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// Read returns a part of the dataset, given as for [grid.Select].
func Read[T any](d *Dataset, start, count, stride []int) ([]T, error) {
	r, s, err := selectPart[T](d, start, count, stride)
	if err == nil {
		r.dst, err = r.allocate(s.Len())
	}
	if err == nil {
		err = r.readPacked(s)
	}
	if err != nil {
		return nil, err
	}
	return r.dst, nil
}

// ReadInto is Read into dst, which must have the length that Read would return.
func ReadInto[T any](d *Dataset, dst []T, start, count, stride []int) error {
	r, s, err := selectPart[T](d, start, count, stride)
	if err == nil {
		err = checkLength(len(dst), s, r.per)
	}
	if err != nil {
		return err
	}
	r.dst = dst
	return r.readPacked(s)
}

func checkLength(n int, s grid.Selection, per int) error {
	if want := grid.Product(s.Len(), per); n != want {
		return fmt.Errorf("the slice has %d elements, and the count %v needs %d", n, s.Count, want)
	}
	return nil
}

// A reader moves elements of one dataset into a slice.
type reader[T any] struct {
	*layout
	extent
	decoder convert.Decoder
	per     int // values of T for each element
	dst     []T
	heap    *gheap.Heap

	allowance *atomic.Int64 // the bytes that the whole read may still allocate
	own       atomic.Int64  // what allowance points at, unless this reads a source
	like      *dtype.Type   // the type of the dataset that the user opened
	depth     int           // of virtual datasets above this one
	repeats   *int          // the elements that virtual datasets may still ask of their sources
	shapes    shapes
}

func selectPart[T any](d *Dataset, start, count, stride []int) (*reader[T], grid.Selection, error) {
	r, err := newReader[T](d, nil)
	if err != nil {
		return nil, grid.Selection{}, err
	}
	s, err := grid.Select(r.dims, start, count, stride)
	return r, s, err
}

// newReader starts a read of d. If d is the source of a virtual dataset, virtual
// is the read of that dataset. Otherwise it is nil.
func newReader[T any](d *Dataset, virtual *reader[T]) (*reader[T], error) {
	l, err := d.layout()
	if err != nil {
		return nil, err
	}
	r := &reader[T]{layout: l, heap: l.Heap, like: l.Type}
	if virtual != nil {
		r.dst, r.allowance, r.like, r.depth = virtual.dst, virtual.allowance, virtual.like, virtual.depth+1
		r.repeats, r.shapes = virtual.repeats, virtual.shapes
	} else {
		r.allowance = &r.own
		r.own.Store(int64(l.limit()))
		if l.route == bySources {
			r.shapes = shapes{}
		}
	}
	r.decoder, r.per, err = conversion[T](l.Type, func(t *dtype.Type, g reflect.Type) (convert.Decoder, error) {
		return d.Types.DecoderLike(t, r.like, g)
	})
	if err == nil && virtual != nil && r.per != virtual.per {
		err = fmt.Errorf("its type is %v, not %v", l.Type, r.like)
	}
	if err == nil {
		err = l.checkElements()
	}
	if err == nil {
		r.extent, err = l.measureAt(r.depth, r.shapes)
	}
	return r, err
}

// conversion finds the plan between T and an element of type t. If t is an array
// that T cannot hold, the plan is for one of the array's per elements.
func conversion[T, P any](t *dtype.Type, find func(*dtype.Type, reflect.Type) (P, error)) (plan P, per int, err error) {
	plan, err = find(t, reflect.TypeFor[T]())
	if elem, dims := t.Flatten(); err != nil && dims != nil {
		if inner, innerErr := find(elem, reflect.TypeFor[T]()); innerErr == nil {
			return inner, grid.Product(dims...), nil
		}
	}
	return plan, 1, err
}

// allocate returns room for n elements.
func (r *reader[T]) allocate(n int) ([]T, error) {
	g := reflect.TypeFor[T]()
	size := grid.Product(r.per, int(g.Size()))
	if !r.decoder.Direct && pointsElsewhere(g) {
		size += min(r.Type.Size, 1<<62-size)
	}
	if err := r.limit().Check(n, max(size, 1)); err != nil {
		return nil, err
	}
	if err := r.spend(n * r.per * int(g.Size())); err != nil {
		return nil, err
	}
	return make([]T, n*r.per), nil
}

// spend takes bytes from the allowance.
func (r *reader[T]) spend(bytes int) error {
	if left := r.allowance.Add(-int64(bytes)); left < 0 {
		return r.limit().Check(int(int64(r.limit())-left), 1)
	}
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

// readPacked fills dst with the elements of s.
func (r *reader[T]) readPacked(s grid.Selection) error {
	if r.route == byOffset && r.External == nil && r.decoder.Direct { // most small reads are just one read of the file
		raw := convert.Bytes(r.dst)
		if at, ok := s.Offset(r.dims); ok && 0 < len(raw) && len(raw) <= spanBytes {
			return readAt(r.Data, raw, r.Offset+int64(at)*int64(r.Type.Size))
		}
	}
	return r.read(s.Packed())
}

// read puts the elements of p, which lies within the dataset, in their places in dst.
func (r *reader[T]) read(p grid.Placed) error {
	if p.Len() == 0 {
		return nil
	}
	if r.route == bySources {
		return r.readSources(p)
	}
	if r.Type.UsesHeap() && r.live != nil {
		strings, err := r.live.Strings()
		if err != nil {
			return err
		}
		defer strings.Done()
		r.heap = strings.Heap
	} else if r.Type.UsesHeap() {
		defer r.heap.Rest()
	}
	switch r.route {
	case byOffset:
		return r.readContiguous(p)
	case byChunks:
		return r.readChunks(p)
	case bySelection:
		return r.readSelection(p)
	}
	j := getJob()
	defer j.release()
	return r.fillTile(j, grid.Tile{Placed: p})
}

// values returns the part of dst that holds n elements.
func (r *reader[T]) values(at, n int) []T { return r.dst[at*r.per : (at+n)*r.per] }

// inPlace returns the bytes of dst that p can be read straight into, if any.
func (r *reader[T]) inPlace(p grid.Placed) []byte {
	if !r.decoder.Direct {
		return nil
	}
	if at, ok := (grid.Tile{Placed: p}).Span(); ok {
		return convert.Bytes(r.values(at, p.Len()))
	}
	return nil
}

// place puts a tile's elements in dst. raw holds a cell of the given shape or,
// if that is nil, the tile alone.
func (r *reader[T]) place(j *job, t grid.Tile, raw []byte, shape []int, heap *gheap.Heap) error {
	j.source.Reset(r.owner.File, heap, r.allowance)
	for run := range t.Runs(shape) {
		if err := r.placeRun(j, run, raw[run.From*r.Type.Size:]); err != nil {
			return err
		}
	}
	return nil
}

// placeRun puts a run that starts at src in dst.
func (r *reader[T]) placeRun(j *job, run grid.Run, src []byte) error {
	size := r.Type.Size
	if r.decoder.Direct {
		gather(convert.Bytes(r.values(run.At, run.Len)), src, size, run.Step)
		return nil
	}
	if run.Step > 1 {
		packed := sized(&j.packed, run.Len*size)
		gather(packed, src, size, run.Step)
		src = packed
	}
	return convert.Decode(r.decoder, r.values(run.At, run.Len), src, &j.source)
}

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

func (r *reader[T]) fillTile(j *job, t grid.Tile) error {
	for run := range t.Runs(nil) {
		if err := r.fill(j, run.At, run.Len); err != nil {
			return err
		}
	}
	return nil
}

// fill gives n elements of dst the fill value. Each is decoded, so that none
// shares a slice or a map with another.
func (r *reader[T]) fill(j *job, at, n int) error {
	if r.decoder.Direct {
		store.Repeat(convert.Bytes(r.values(at, n)), r.Fill)
		return nil
	}
	j.source.Reset(r.owner.File, r.Heap, r.allowance)
	piece := min(n, max(16<<10/r.Type.Size, 1))
	raw := r.repeatFill(&j.packed, piece)
	for done := 0; done < n; done += piece {
		if err := convert.Decode(r.decoder, r.values(at+done, min(piece, n-done)), raw, &j.source); err != nil {
			return err
		}
	}
	return nil
}
