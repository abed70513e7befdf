package codec

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// TestHdf5plugin runs under scripts/hdf5plugin-test, which gives it a Python that has the plugins.
func TestHdf5plugin(t *testing.T) {
	if os.Getenv("SAFEHANDLE_HDF5PLUGIN") == "" {
		t.Skip("make test-hdf5plugin runs this")
	}
	type trade struct {
		specimen
		Size    int
		Options []uint32
	}
	var ours []trade
	applied, s := make(map[int]int), new(Scratch)
	theirBytes, ourBytes := make(map[int]int), make(map[int]int)
	for _, c := range python[trade](t, "testdata/plugin_chunks.py", "write", "1400") {
		f, got := c.Filters[0], bytes.Repeat([]byte{0xa5}, len(c.Want))
		if err := c.Filters.Decode(s, got, c.Stored, c.Skipped); err != nil || !bytes.Equal(got, c.Want) {
			t.Errorf("%v, %d bytes: %v\n got %.40x\nwant %.40x", f, len(got), err, got, c.Want)
		}
		// Blosc's plugin records a size that its frames cannot hold as 1.
		if completed := (Filter{f.ID, c.Options}).Complete(c.Size, c.Size, len(c.Want)); c.Size < 256 && !slices.Equal(completed.Params, f.Params) {
			t.Errorf("%v completes to %v, want %v", c.Options, completed, f)
		}
		if c.Skipped == 0 {
			applied[f.ID]++
			if got, err := f.Undo(new(Scratch), c.Stored, 1<<30); err != nil || !bytes.Equal(got, c.Want) {
				t.Errorf("%v: undoing %d bytes gives %d, %v", f, len(c.Want), len(got), err)
			}
		}
		if f.ID == Bzip2 {
			continue
		}
		stored, err := c.Filters.Encode(s, c.Want)
		if err != nil || max(len(stored), len(c.Stored)) > c.Filters.Bound(len(c.Want)) {
			t.Fatalf("%v stores %d bytes in %d, and the plugin in %d: %v", f, len(c.Want), len(stored), len(c.Stored), err)
		}
		theirBytes[f.ID], ourBytes[f.ID] = theirBytes[f.ID]+len(c.Stored), ourBytes[f.ID]+len(stored)
		c.Stored = bytes.Clone(stored)
		ours = append(ours, c)
	}
	for _, id := range Plugins {
		if applied[id] < 80 || ourBytes[id] > theirBytes[id]*11/10 {
			t.Errorf("filter %d: the plugin applied it to %d chunks, which take %d bytes; ours take %d", id, applied[id], theirBytes[id], ourBytes[id])
		}
	}

	path := filepath.Join(t.TempDir(), "chunks.json")
	records, err := json.Marshal(ours)
	if err = errors.Join(err, os.WriteFile(path, records, 0o600)); err != nil {
		t.Fatal(err)
	}
	read := python[[]byte](t, "testdata/plugin_chunks.py", "read", path)
	for i, c := range ours {
		if !bytes.Equal(read[i], c.Want) {
			t.Errorf("%v, %d bytes: the plugin reads %.40x, want %.40x", c.Filters, len(c.Want), read[i], c.Want)
		}
	}
}

func TestBitshuffleGroupsBitsByPosition(t *testing.T) {
	for _, size := range []int{1, 2, 3, 4, 8, 24} {
		for _, count := range []int{8, 56, 64, 200, 2048} {
			in, want := noise(count*size), make([]byte, count*size)
			for i := range count {
				for bit := range 8 * size {
					want[(bit*count+i)/8] |= in[i*size+bit/8] >> (bit % 8) & 1 << (i % 8)
				}
			}
			got, back, s := make([]byte, len(in)), make([]byte, len(in)), new(Scratch)
			s.shuffleBits(got, in, size)
			s.unshuffleBits(back, want, size)
			if !bytes.Equal(got, want) || !bytes.Equal(back, in) {
				t.Errorf("%d elements of %d bytes: wrong order", count, size)
			}
		}
	}
}

// compressors has a filter for each way to write.
var compressors = []Filter{
	filter(Zstd, 1), filter(LZF), filter(LZ4), filter(LZ4, 100),
	filter(Bitshuffle, 0, 4, 2), filter(Bitshuffle, 0, 4, 4, 16, BitshuffleLZ4), filter(Bitshuffle, 0, 4, 3, 0, BitshuffleZstd),
	filter(Blosc, 2, 2, 2), filter(Blosc, 2, 2, 4, 0, 5, 2, BloscZstd), filter(Blosc, 2, 2, 3, 0, 1, 0, bloscZlib),
}

// FuzzPluginDecoders gives the filters that stand in for plugins any parameters and bytes.
func FuzzPluginDecoders(f *testing.F) {
	add := func(stage Filter, stored []byte, size int) {
		params, _ := binary.Append(nil, binary.LittleEndian, stage.Params)
		f.Add(uint8(slices.Index(Plugins, stage.ID)), params, bytes.Clone(stored), uint16(size))
	}
	sample := slices.Concat(bytes.Repeat([]byte("to and fro, "), 49), noise(12))
	for _, stage := range compressors {
		stored, err := Pipeline{stage}.Encode(new(Scratch), sample)
		if err != nil {
			f.Fatal(err)
		}
		add(stage, stored, len(sample))
	}
	add(filter(Bzip2), []byte("BZh91AY&SY\x19\x93\x9b\x6b\x00\x00\x00\x01\x00\x20\x00\x20\x00\x21\x18\x46\x82\xee\x48\xa7\x0a\x12\x03\x32\x73\x6d\x60"), 1)
	for flags, part := range map[byte]string{0: "\x01ab\xe0\x01\x01\x00!", 2 << 5: "\x0d\x04ab\x26\x02\x00\x00!"} { // BloscLZ and Snappy
		header, _ := binary.Append([]byte{2, 1, flags, 1}, binary.LittleEndian, []uint32{13, 13, uint32(24 + len(part)), 20, uint32(len(part))})
		add(filter(Blosc), append(header, part...), 13)
	}
	zeroed, dirty := new(Scratch), new(Scratch)
	f.Fuzz(func(t *testing.T, kind uint8, params, stored []byte, size uint16) {
		p := Pipeline{filter(Plugins[int(kind)%len(Plugins)])}
		for ; len(params) >= 4; params = params[4:] {
			p[0].Params = append(p[0].Params, binary.LittleEndian.Uint32(params))
		}
		// Bytes that the decoder skipped would differ between the two, and none past the end may change.
		zeros, ones := make([]byte, size), bytes.Repeat([]byte{1}, int(size)+64)
		clear(sized(&zeroed.block, int(size)))
		copy(sized(&dirty.block, int(size)), ones)
		err := errors.Join(p.Decode(zeroed, zeros, stored, 0), p.Decode(dirty, ones[:size], stored, 0))
		if err == nil && !bytes.Equal(zeros, ones[:size]) || err != nil && !errors.Is(err, ErrDamaged) || bytes.Count(ones[size:], []byte{1}) != 64 {
			t.Fatalf("decoded to %x, then to %x: %v", zeros, ones, err)
		}
	})
}

func FuzzCompressors(f *testing.F) {
	for i := range compressors {
		f.Add(uint8(i), uint8(0), noise(12))
		f.Add(uint8(i), uint8(200), slices.Concat(noise(600), make([]byte, 900)))
	}
	s := new(Scratch)
	f.Fuzz(func(t *testing.T, kind, repeats uint8, data []byte) {
		p := Pipeline{compressors[int(kind)%len(compressors)]}
		data = bytes.Repeat(data, 1+int(repeats))
		data = data[:len(data)-len(data)%12] // whole elements
		stored, err := p.Encode(s, data)
		if err != nil || len(stored) > p.Bound(len(data)) {
			t.Fatalf("%v stores %d bytes in %d: %v", p, len(data), len(stored), err)
		}
		stored, got := bytes.Clone(stored), make([]byte, len(data))
		if err := p.Decode(s, got, stored, 0); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("%v: got %.40x, %v", p, got, err)
		}
		if err := p.Decode(s, got, stored[:max(len(stored)-1, 0)], 0); len(data) > 0 && !errors.Is(err, ErrDamaged) {
			t.Fatalf("%v: a chunk that lacks its last byte gives %v", p, err)
		}
	})
}
