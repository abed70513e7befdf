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
