package hdf5x

import (
	"slices"
	"sync"

	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// A writer moves a slice into a dataset.
type writer[T any] struct {
	access
	encoder convert.Encoder
	per     int // values of T for each element
	src     []T
	spare   sync.Pool // of *[]T, for tiles that are scattered in src
}

func newWriter[T any](a access, src []T) (w *writer[T], err error) {
	w = &writer[T]{access: a, src: src}
	w.encoder, w.per, err = conversion[T](a.elem, types.Encoder)
	return w, err
}

// newCheckedWriter first converts all of src for nothing, so that a value that
// does not fit cannot stop a write half way.
func newCheckedWriter[T any](a access, src []T) (*writer[T], error) {
	w, err := newWriter(a, src)
	if err != nil || w.encoder.Certain {
		return w, err
	}
	if err := a.checkElements(); err != nil {
		return nil, err
	}
	buf := getBuffer()
	defer putBuffer(buf)
	for piece := range slices.Chunk(src, max(pieceBytes/a.elem.Size, 1)) {
		if err := convert.Encode(w.encoder, buf, piece); err != nil {
			return nil, err
		}
	}
	return w, nil
}

// write stores src as the elements of s. No one else can write beyond ends
// meanwhile, so a chunk that reaches there may be replaced whole.
func (w *writer[T]) write(s grid.Selection, ends []int) error {
	if s.Len() == 0 {
		return nil
	}
	if w.plain && w.Filters.CanEncode() {
		if s.Len() >= w.chunkLen/2 || slices.Equal(s.Count, ends) {
			return w.writeChunks(s, ends)
		}
		if w.foreign() {
			return w.eachTile(s, w.Chunk, w.chunkBytes, chunkSteps{code: w.pack, finish: w.writePartOfChunk})
		}
	}
	if w.encoder.Direct && w.oneCall(s) {
		return w.store(s, convert.Bytes(w.src), 0)
	}
	shape, size := w.pieces(s)
	return w.eachTile(s, shape, size, chunkSteps{code: w.pack, finish: w.writePiece})
}

// pack sets j.stored to a tile's elements in the file's form, side by side.
func (w *writer[T]) pack(j *chunkJob) error {
	var values []T
	if at, ok := j.Span(); ok {
		values = w.src[at*w.per : (at+j.Len())*w.per]
	} else if w.encoder.Direct {
		j.stored = sized(&j.read, j.Len()*w.elem.Size)
		gatherRuns(j.stored, convert.Bytes(w.src), j.Tile, w.elem.Size)
		return nil
	} else {
		spare, _ := w.spare.Get().(*[]T)
		if spare == nil {
			spare = new([]T)
		}
		defer w.spare.Put(spare)
		values = sized(spare, j.Len()*w.per)
		gatherRuns(values, w.src, j.Tile, w.per)
	}
	if w.encoder.Direct {
		j.stored = convert.Bytes(values)
		return nil
	}
	err := convert.Encode(w.encoder, &j.encoded, values)
	j.stored = j.encoded.Bytes
	return err
}

// gatherRuns copies a tile out of the whole selection. An element takes per values.
func gatherRuns[T any](tile, whole []T, t grid.Tile, per int) {
	for run := range t.Runs(nil) {
		copy(tile[run.From*per:], whole[run.At*per:(run.At+run.Len)*per])
	}
}

// writePiece has libhdf5 write a tile that has been packed.
func (w *writer[T]) writePiece(j *chunkJob) error {
	var heap int64
	if w.elem.HasPointers() {
		heap = j.encoded.StoredSize() - int64(len(j.stored))
	}
	return w.store(j.Selection, j.stored, heap)
}

// store has libhdf5 write s, whose strings and sequences take heap bytes.
func (a access) store(s grid.Selection, packed []byte, heap int64) error {
	return h5.Do(func(l h5.Lib) error {
		if skipping, err := a.verify(l, s); err != nil {
			return err
		} else if skipping != nil {
			return errSkipping("changing", skipping)
		}
		if err := a.reserveWrite(l, s, heap); err != nil {
			return err
		}
		return a.transfer(l, s, func(t h5.Transfer) error { return a.file.Lost(l.Dwrite(t, packed)) })
	})
}

// writeChunks encodes the chunks that s covers on all cores. The others go
// through libhdf5, which merges them with what is there under its lock.
func (w *writer[T]) writeChunks(s grid.Selection, ends []int) error {
	var fill []byte
	if w.HasFill {
		err := h5.Do(func(l h5.Lib) error {
			return w.withFill(l, func(value []byte) error { fill = value; return nil })
		})
		if err != nil {
			return err
		}
	}
	return w.eachTile(s, w.Chunk, w.chunkBytes, chunkSteps{
		code: func(j *chunkJob) (err error) {
			if err := w.pack(j); err != nil || !covers(j.Tile, w.Chunk, ends) {
				return err
			}
			if len(j.stored) < w.chunkBytes {
				j.stored = w.pad(j, fill)
			}
			j.stored, err = w.Filters.Encode(&j.scratch, j.stored)
			return err
		},
		finish: func(j *chunkJob) error {
			if !covers(j.Tile, w.Chunk, ends) {
				return w.writePartOfChunk(j)
			}
			if merged, err := w.mergeSkipping(j.Tile); merged || err != nil {
				return err
			}
			return h5.Do(func(l h5.Lib) error { return w.writeStored(l, j.Origin, j.stored, 0) })
		},
	})
}

// writePartOfChunk is writePiece for a tile that lies in one chunk.
func (w *writer[T]) writePartOfChunk(j *chunkJob) error {
	if merged, err := w.mergeSkipping(j.Tile); merged || err != nil {
		return err
	}
	return w.writePiece(j)
}

func (a access) writeStored(l h5.Lib, origin []int, stored []byte, skipped uint32) error {
	if err := a.file.reserve(l, int64(len(stored))); err != nil {
		return err
	}
	return a.file.Lost(l.DwriteChunk(a.id, origin, stored, skipped))
}

// pad spreads the elements of a chunk that overhangs the dataset over its full
// shape. The rest gets the fill value, for a resize may reveal it.
func (w *writer[T]) pad(j *chunkJob, fill []byte) []byte {
	chunk := sized(&j.chunk, w.chunkBytes)
	if clear(chunk); fill != nil {
		for n := copy(chunk, fill); n < len(chunk); {
			n += copy(chunk[n:], chunk[:n])
		}
	}
	w.spread(chunk, j)
	return chunk
}

// spread puts a packed tile's elements in their places in its chunk.
func (st *storage) spread(chunk []byte, j *chunkJob) {
	size := st.elem.Size
	for corner := range j.Tiles(st.Chunk) { // just one: the tile as a selection of its own
		for run := range corner.Runs(st.Chunk) {
			from := j.stored[run.At*size : (run.At+run.Len)*size]
			if run.Step == 1 {
				copy(chunk[run.From*size:], from)
				continue
			}
			for i := range run.Len {
				copy(chunk[(run.From+i*run.Step)*size:], from[i*size:(i+1)*size])
			}
		}
	}
}
