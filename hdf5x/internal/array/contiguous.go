package array

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/tree"
)

const (
	// spanBytes is how much one core reads and converts at a time, within its cache.
	spanBytes = 256 << 10
	// gapBytes is the most unwanted bytes that one read may cover, to save a second read.
	gapBytes = 16 << 10
	// longRunBytes is the length from which a run is read straight into the user's slice.
	longRunBytes = 32 << 10
)

var errTruncated = errors.New("the file is truncated")

// readAt fills buf, or fails.
func readAt(data io.ReaderAt, buf []byte, offset int64) error {
	switch n, err := data.ReadAt(buf, offset); {
	case n == len(buf) && (err == nil || errors.Is(err, io.EOF)):
		return nil
	case err == nil || errors.Is(err, io.EOF):
		return fmt.Errorf("reading %d bytes at %d: %w", len(buf), offset, errTruncated)
	default:
		return err
	}
}

// A flat is elements in row-major order: a contiguous dataset, or a chunk with no filter.
type flat struct {
	data   io.ReaderAt
	offset int64
	shape  []int
}

func (r *reader[T]) readContiguous(p grid.Placed) error {
	f, size := flat{r.Data, r.Offset, r.dims}, r.Type.Size
	if r.External != nil {
		if grid.Product(grid.Product(r.dims...), size) > 1<<62 {
			return fmt.Errorf("the shape %v is larger than any file", r.dims)
		}
		f.data, f.offset = rawFiles{r.owner.File, r.External}, 0
	}
	piece := spanBytes
	if _, oneRun := p.Offset(r.dims); oneRun && r.decoder.Direct {
		piece *= 8 // there is no buffer to keep in the cache
	}
	origin := make([]int, len(r.dims))
	if p.Len() <= piece/size {
		j := getJob()
		defer j.release()
		return r.readFlat(j, grid.Tile{Placed: p, Origin: origin}, f)
	}
	shape := p.Block(nil, max(piece/size, 1))
	return (&schedule{Tiler: p.Tiler(shape), width: r.width(p.Cells(shape), max(piece, size)), work: func(j *job) error {
		return r.readFlat(j, grid.Tile{Placed: j.Placed, Origin: origin}, f)
	}}).run()
}

// readFlat reads a tile whose cell is f. Runs that lie close together share a read.
func (r *reader[T]) readFlat(j *job, t grid.Tile, f flat) error {
	size := r.Type.Size
	span, gap := max(spanBytes/size, 1), gapBytes/size
	j.source.Reset(r.owner.File, r.heap, r.allowance)
	j.runs = j.runs[:0]
	end := 0 // of the last of j.runs
	for run := range t.Runs(f.shape) {
		direct := r.decoder.Direct && run.Step == 1 && run.Len*size >= longRunBytes
		for run.Len > 0 {
			part := run
			if run.Step-1 > gap {
				part.Len = 1
			} else if !direct {
				part.Len = min(run.Len, (span-1)/run.Step+1)
			}
			partEnd := part.From + (part.Len-1)*part.Step + 1
			if len(j.runs) > 0 && (direct || part.From-end > gap || partEnd-j.runs[0].From > span) {
				if err := r.readRuns(j, f, end); err != nil {
					return err
				}
			}
			j.runs, end = append(j.runs, part), partEnd
			run.From, run.At, run.Len = run.From+part.Len*run.Step, run.At+part.Len, run.Len-part.Len
		}
	}
	return r.readRuns(j, f, end)
}

// readRuns takes j.runs, which end at the given element, in one read.
func (r *reader[T]) readRuns(j *job, f flat, end int) error {
	runs, size := j.runs, r.Type.Size
	j.runs = j.runs[:0]
	first := runs[0]
	offset := f.offset + int64(first.From)*int64(size)
	if len(runs) == 1 && r.decoder.Direct && end-first.From == first.Len {
		return readAt(f.data, convert.Bytes(r.values(first.At, first.Len)), offset)
	}
	raw := sized(&j.cell, (end-first.From)*size)
	err := readAt(f.data, raw, offset)
	for i := 0; i < len(runs) && err == nil; i++ {
		err = r.placeRun(j, runs[i], raw[(runs[i].From-first.From)*size:])
	}
	return err
}

// rawFiles is the external storage of a dataset, as one run of bytes.
type rawFiles struct {
	home     *tree.File
	segments []store.Segment
}

func (f rawFiles) ReadAt(buf []byte, offset int64) (n int, err error) {
	for _, s := range f.segments {
		if offset >= s.Size {
			offset -= s.Size
			continue
		}
		part := buf[n:][:min(int64(len(buf)-n), s.Size-offset)]
		if err := f.readFile(s.File, part, s.Offset+offset); err != nil {
			return n, err
		}
		if n, offset = n+len(part), 0; n == len(buf) {
			return n, nil
		}
	}
	return n, errors.New("the dataset is larger than its external storage")
}

func (f rawFiles) readFile(name string, buf []byte, offset int64) error {
	path, err := f.home.RawPath(name)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	n, err := file.ReadAt(buf, offset)
	if errors.Is(err, io.EOF) { // the format defines what was never written as zeros
		clear(buf[n:])
		err = nil
	}
	return errors.Join(err, file.Close())
}
