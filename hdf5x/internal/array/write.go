package array

import (
	"errors"
	"slices"
	"sync"

	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// Write stores src as a part of d, given as for [grid.Select]. If any value does
// not fit, none is written.
func Write[T any](d *Dataset, src []T, start, count, stride []int) error {
	return withWriter(d, src, func(w *writer[T]) error {
		e, err := w.measure()
		if err != nil {
			return err
		}
		s, err := grid.Select(e.dims, start, count, stride)
		if err == nil {
			err = checkLength(len(src), s, w.per)
		}
		if err == nil {
			err = w.checkValues()
		}
		if err != nil {
			return err
		}
		return w.write(s, w.MaxDims)
	})
}

// WriteNew stores src as all of a dataset that nobody else can reach yet.
func WriteNew[T any](d *Dataset, src []T) error {
	return withWriter(d, src, func(w *writer[T]) error {
		s := grid.Whole(w.Dims)
		if err := checkLength(len(src), s, w.per); err != nil {
			return err
		}
		return w.write(s, w.Dims)
	})
}

// Append adds rows to the end of the first dimension.
func Append[T any](d *Dataset, rows []T) error {
	return withWriter(d, rows, func(w *writer[T]) error {
		if err := w.checkValues(); err != nil {
			return err
		}
		added, err := w.to.Grow(len(rows), w.per)
		if err != nil {
			return err
		}
		if err := w.write(added, w.MaxDims); err != nil {
			return errors.Join(err, w.to.TakeBack(added))
		}
		return nil
	})
}

// Resize changes d's shape.
func (d *Dataset) Resize(dims []int) error {
	return d.change(func(_ *layout, to store.Writer, _ *dtype.Type) error { return to.Resize(dims) })
}

// change runs one change. elem is the type of the elements as the store takes them.
func (d *Dataset) change(f func(l *layout, to store.Writer, elem *dtype.Type) error) error {
	to, ok := d.Object.(store.Writer)
	if !ok {
		return store.ErrReadOnly
	}
	l, err := d.layout()
	if err != nil {
		return err
	}
	elem, err := to.Begin()
	if err != nil {
		return err
	}
	defer to.End()
	if err := l.checkElements(); err != nil {
		return err
	}
	return f(l, to, elem)
}

// A writer moves a slice into a dataset.
type writer[T any] struct {
	*layout
	to      store.Writer
	elem    *dtype.Type // as the store takes them
	encoder convert.Encoder
	per     int // values of T for each element
	src     []T
	spare   sync.Pool // of *[]T, for tiles that are scattered in src
}

func withWriter[T any](d *Dataset, src []T, f func(*writer[T]) error) error {
	return d.change(func(l *layout, to store.Writer, elem *dtype.Type) (err error) {
		w := &writer[T]{layout: l, to: to, elem: elem, src: src}
		if w.encoder, w.per, err = conversion[T](elem, d.Types.Encoder); err != nil {
			return err
		}
		return f(w)
	})
}

// checkValues converts all of src for nothing, so that a value that does not fit
// cannot stop a write half way.
func (w *writer[T]) checkValues() error {
	if w.encoder.Certain {
		return nil
	}
	j := getJob()
	defer j.release()
	for piece := range slices.Chunk(w.src, max(pieceBytes/w.elem.Size, 1)) {
		if err := w.encode(j, piece); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer[T]) encode(j *job, values []T) error {
	j.encoded.File = w.owner.File
	return convert.Encode(w.encoder, &j.encoded, values)
}

// write stores src as the elements of s. No one else can write beyond ends
// meanwhile, so a chunk that reaches there may be replaced whole.
func (w *writer[T]) write(s grid.Selection, ends []int) error {
	switch {
	case s.Len() == 0:
		return nil
	case w.encodes() && (s.Len() >= w.chunkLen/2 || slices.Equal(s.Count, ends)):
		return w.writeChunks(s, ends)
	case w.encoder.Direct && w.oneCall(s):
		return w.to.Put(s, convert.Bytes(w.src), 0)
	}
	shape, size := w.pieces(s, w.elem.Size)
	if w.Filters.MayLose() { // so that a later piece cannot stop the write half way
		if err := w.each(s, shape, size, w.pack, func(j *job) error { return w.to.Fits(j.Selection, j.stored) }); err != nil {
			return err
		}
	}
	return w.each(s, shape, size, w.pack, w.put)
}

// encodes reports whether we can make the dataset's chunks ourselves.
func (w *writer[T]) encodes() bool {
	return w.Layout == store.Chunked && !w.PlainEdges && w.elem.IsVerbatim() && w.Filters.CanEncode()
}

func (w *writer[T]) each(s grid.Selection, shape []int, size int, work, finish func(*job) error) error {
	width := w.width(s.Cells(shape), size)
	if width > 1 {
		width += 2 // to keep the cores busy while jobs wait for their turn to write
	}
	return (&schedule{Tiler: s.Packed().Tiler(shape), width: width, work: work, finish: finish}).run()
}

// pack sets j.stored to a tile's elements in the store's form, side by side.
func (w *writer[T]) pack(j *job) error {
	var values []T
	if at, ok := j.Span(); ok {
		values = w.src[at*w.per : (at+j.Len())*w.per]
	} else if w.encoder.Direct {
		j.stored = sized(&j.packed, j.Len()*w.elem.Size)
		grid.Gather(j.Tile, j.stored, convert.Bytes(w.src), w.elem.Size)
		return nil
	} else {
		spare, _ := w.spare.Get().(*[]T)
		if spare == nil {
			spare = new([]T)
		}
		defer w.spare.Put(spare)
		values = sized(spare, j.Len()*w.per)
		grid.Gather(j.Tile, values, w.src, w.per)
	}
	if w.encoder.Direct {
		j.stored = convert.Bytes(values)
		return nil
	}
	err := w.encode(j, values)
	j.stored = j.encoded.Bytes
	return err
}

// put stores a tile that has been packed.
func (w *writer[T]) put(j *job) error {
	var heap int64
	if w.elem.HasPointers() {
		heap = j.encoded.StoredSize() - int64(len(j.stored))
	}
	return w.owner.Object.(store.Editor).Refer(j.encoded.Refs, func() error { return w.to.Put(j.Selection, j.stored, heap) })
}

// writeChunks encodes the chunks that s covers on all cores. The store merges the
// others with what is there.
func (w *writer[T]) writeChunks(s grid.Selection, ends []int) error {
	encode := func(j *job) (err error) {
		if err := w.pack(j); err != nil || !j.Covers(w.Chunk, ends) {
			return err
		}
		if len(j.stored) < w.chunkBytes {
			// The chunk overhangs the dataset, and a resize may reveal the rest.
			cell := w.repeatFill(&j.cell, w.chunkLen)
			j.Spread(cell, j.stored, w.Chunk, w.elem.Size)
			j.stored = cell
		}
		j.stored, err = w.Filters.Encode(&j.scratch, j.stored)
		return err
	}
	return w.each(s, w.Chunk, w.chunkBytes, encode, func(j *job) error {
		if !j.Covers(w.Chunk, ends) {
			return w.put(j)
		}
		return w.to.PutChunk(j.Tile, j.stored)
	})
}
