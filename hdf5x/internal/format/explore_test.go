package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"runtime/metrics"
	"testing"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

func openBytes(data []byte, matches summer) (*File, error) {
	return open(bytes.NewReader(data), func() (int64, error) { return int64(len(data)), nil }, 0, matches)
}

// An explorer reads every structure of a file. It goes on after an error.
type explorer struct {
	file     *File
	seen     map[store.Address]bool
	errs     []error
	mismatch error // a listing and a search disagree, which only damage can excuse
	meter    meter
	scratch  codec.Scratch
	most     int // of the parts of any one list, and of objects
}

func explore(f *File, most int) *explorer {
	e := &explorer{file: f, seen: make(map[store.Address]bool), most: most}
	e.meter.step()
	e.object(f.Root())
	return e
}

func (e *explorer) ok(err error) bool {
	if err != nil {
		e.errs = append(e.errs, err)
	}
	e.meter.step()
	return err == nil
}

// A meter notes the most bytes that were allocated between two of its steps.
type meter struct {
	sample     [1]metrics.Sample
	last, most uint64
}

func (m *meter) step() {
	m.sample[0].Name = "/gc/heap/allocs:bytes"
	metrics.Read(m.sample[:])
	now := m.sample[0].Value.Uint64()
	if m.last != 0 {
		m.most = max(m.most, now-m.last)
	}
	m.last = now
}

func (e *explorer) agree(listed, found any) {
	if !reflect.DeepEqual(listed, found) {
		e.mismatch = fmt.Errorf("listed %v, and found %v", listed, found)
	}
}

func (e *explorer) object(o store.Object, err error) {
	if !e.ok(err) {
		return
	}
	at, _, _ := o.Stat()
	if e.seen[at] || len(e.seen) > e.most {
		return
	}
	e.seen[at] = true
	names, err := o.AttrNames(store.ByCreation)
	e.ok(err)
	for _, name := range names[:min(len(names), e.most)] {
		if a, err := o.Attr(name, true); e.ok(err) {
			e.regions(a.Type, a.Data)
		}
	}
	switch o := o.(type) {
	case store.Group:
		links, err := o.Links(store.ByCreation)
		e.ok(err)
		for _, link := range links[:min(len(links), e.most)] {
			if found, err := o.Link(link.Name); e.ok(err) {
				e.agree(link, found)
			}
			if link.Kind == store.HardLink && !e.seen[link.Address] {
				e.object(o.Open(link))
			}
		}
	case store.Dataset:
		if s, err := o.Storage(); e.ok(err) && s.Index != nil {
			e.chunks(s)
		}
		_, err := o.StoredSize()
		e.ok(err)
	case store.NamedType:
		_, err := o.Type()
		e.ok(err)
	}
}

func (e *explorer) regions(t *dtype.Type, data []byte) {
	if t.Class == dtype.Reference && t.Ref == dtype.RegionRef && len(bytes.Trim(data, "\x00")) > 0 {
		_, _, err := e.file.Region(data, false)
		e.ok(err)
	}
}

func (e *explorer) chunks(s *store.Storage) {
	n := 0
	for chunk, err := range s.Index.All() {
		if n++; !e.ok(err) || n > e.most {
			return
		}
		found, err := s.Index.Find(chunk.Origin)
		if found.Origin = chunk.Origin; e.ok(err) {
			e.agree(chunk, found)
		}
		if !s.Filters.CanDecode() || s.ChunkBytes() > e.most<<6 || !e.ok(s.CheckChunk(chunk.Size)) {
			continue
		}
		stored, err := io.ReadAll(io.NewSectionReader(s.Data, chunk.Offset, chunk.Size))
		if e.ok(err) {
			e.ok(s.Filters.Decode(&e.scratch, make([]byte, s.ChunkBytes()), stored, s.Skipped(chunk.Skipped, chunk.Origin, s.Dims)))
		}
	}
}

// exploreAll expects every HDF5 file under dir to be sound.
func exploreAll(t *testing.T, dir string) {
	files := 0
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		f, err := openBytes(data, checksumMatches)
		if err == nil {
			e := explore(f, 1<<20)
			files, err = files+1, errors.Join(append(e.errs, e.mismatch)...)
		}
		if err != nil && !errors.Is(err, ErrNotHDF5) {
			t.Errorf("%s: %.500s", path, err.Error())
		}
		return nil
	})
	if err != nil || files == 0 {
		t.Fatalf("explored %d files: %v", files, err)
	}
}

func TestCorpusIsSound(t *testing.T) {
	dir := os.Getenv("SAFEHANDLE_CORPUS")
	if dir == "" {
		t.Skip("SAFEHANDLE_CORPUS names no folder of HDF5 files")
	}
	exploreAll(t, dir)
}
