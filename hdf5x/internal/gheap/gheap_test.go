package gheap

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"testing"
)

// FuzzObject finds any object in any file.
func FuzzObject(f *testing.F) {
	words := func(b []byte, values ...uint64) []byte {
		for _, v := range values {
			b = binary.LittleEndian.AppendUint64(b, v)
		}
		return b
	}
	file := append(words([]byte("........GCOL\x01\x00\x00\x00"), 64, 2, 0, 1, 5), "hello..."...)
	f.Add(file, uint32(5), uint64(8), uint32(1))
	f.Add(file, uint32(4), uint64(8), uint32(2))
	f.Fuzz(func(t *testing.T, file []byte, length uint32, address uint64, index uint32) {
		id := ID(binary.LittleEndian.AppendUint32(words(binary.LittleEndian.AppendUint32(nil, length), address), index))
		c := Cursor{Heap: New(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))), 8, 1<<30)}
		object, err := c.Object(id, 1)
		if err != nil && !errors.Is(err, ErrDamaged) || err == nil && (len(object) != id.Len() || !bytes.Contains(file, object)) {
			t.Fatalf("got %q, %v", object, err)
		}
	})
}

// A changingFile is the next of its versions after each read.
type changingFile struct{ versions [][]byte }

func (f *changingFile) Size() int64 { return int64(len(f.versions[0])) }

func (f *changingFile) ReadAt(p []byte, off int64) (int, error) {
	now := f.versions[0]
	if len(f.versions) > 1 {
		f.versions = f.versions[1:]
	}
	return bytes.NewReader(now).ReadAt(p, off)
}

// fileOf returns a file with one collection of the given size, at address 8.
func fileOf(size int, objects ...[]byte) []byte {
	le := binary.LittleEndian
	file := le.AppendUint64([]byte("........GCOL\x01\x00\x00\x00"), uint64(size))
	for i, object := range objects {
		file = append(le.AppendUint64(le.AppendUint64(file, uint64(i+1)), uint64(len(object))), object...)
	}
	return append(file, make([]byte, 8+size-len(file))...)
}

func TestCollectionMayGrowWhileItIsLoaded(t *testing.T) {
	old, added := bytes.Repeat([]byte("o"), 6000), bytes.Repeat([]byte("a"), 8000)
	before, after := fileOf(8192, old), fileOf(16384, old, added)
	for _, versions := range [][][]byte{{before, after}, {before, before, after}} {
		got, err := New(&changingFile{versions}, 8, 1<<30).Object(8, 1)
		if err != nil || !bytes.Equal(got, old) {
			t.Errorf("got %d bytes, and the error %v", len(got), err)
		}
	}
}
