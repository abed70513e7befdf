package codec

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"testing"
)

// python runs Python with h5py, and decodes each line that it prints.
func python[T any](t testing.TB, args ...string) (records []T) {
	t.Helper()
	cmd := exec.Command(cmp.Or(os.Getenv("PYTHON"), "/usr/bin/python3"), args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(out) {
		var record T
		if err := json.Unmarshal(line, &record); err != nil {
			t.Fatal(err)
		}
		records = append(records, record)
	}
	if records == nil {
		t.Fatal("Python printed nothing")
	}
	return records
}

// A specimen is a chunk that libhdf5 has stored, and what it reads back.
type specimen struct {
	Name         string
	Filters      Pipeline
	Skipped      uint32
	Stored, Want []byte
}

func TestDecodersAgreeWithLibhdf5(t *testing.T) {
	applied := make(map[int]int)
	for _, c := range python[specimen](t, "testdata/make_chunks.py", "300") {
		got := bytes.Repeat([]byte{0xa5}, len(c.Want))
		if err := c.Filters.Decode(new(Scratch), got, c.Stored, c.Skipped); err != nil || !bytes.Equal(got, c.Want) {
			t.Errorf("%s, %v: %v\n got %.40x\nwant %.40x", c.Name, c.Filters, err, got, c.Want)
		}
		if err := c.Filters.Decode(new(Scratch), got, c.Stored[:len(c.Stored)/3], c.Skipped); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s, %v: a third of the chunk gives %v", c.Name, c.Filters, err)
		}
		if c.Skipped == 0 {
			applied[c.Filters[0].ID]++
		}
	}
	if min(applied[Szip], applied[NBit], applied[ScaleOffset]) < 200 {
		t.Errorf("too few chunks went through some filter: %v", applied)
	}
}

// FuzzParameters gives szip, n-bit and scale-offset any parameters and bytes.
func FuzzParameters(f *testing.F) {
	for _, c := range python[specimen](f, "testdata/make_chunks.py", "10") {
		params, _ := binary.Append(nil, binary.LittleEndian, c.Filters[0].Params)
		f.Add(uint8(c.Filters[0].ID-Szip), params, c.Stored, uint16(len(c.Want)))
	}
	f.Fuzz(func(t *testing.T, kind uint8, params, stored []byte, size uint16) {
		p := Pipeline{filter(Szip + int(kind%3))}
		for ; len(params) >= 4; params = params[4:] {
			p[0].Params = append(p[0].Params, binary.LittleEndian.Uint32(params))
		}
		// Bytes that the decoder skipped would differ between the two.
		zeros, ones := make([]byte, size), bytes.Repeat([]byte{1}, int(size))
		err := errors.Join(p.Decode(new(Scratch), zeros, stored, 0), p.Decode(new(Scratch), ones, stored, 0))
		if err == nil && !bytes.Equal(zeros, ones) || err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatalf("decoded to %x, then to %x: %v", zeros, ones, err)
		}
	})
}
