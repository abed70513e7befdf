package codec

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
)

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(b)
	return b
}

func TestShuffleGroupsBytesByPosition(t *testing.T) {
	for _, size := range []int{1, 2, 3, 4, 8, 16, 5000} {
		for _, n := range []int{0, 1, 7, 64, 1001, 4099} {
			in := noise(n)
			want := bytes.Clone(in)
			for i := range n / size * size {
				want[i%size*(n/size)+i/size] = in[i]
			}
			got, back := make([]byte, n), make([]byte, n)
			shuffle(got, in, size)
			unshuffle(back, want, size)
			if !bytes.Equal(got, want) || !bytes.Equal(back, in) {
				t.Errorf("%d bytes in elements of %d: wrong order", n, size)
			}
		}
	}
}

// plainFletcher32 follows the definition, a word at a time.
func plainFletcher32(data []byte) uint32 {
	add := func(a, b uint32) uint32 { return (a+b)&0xffff + (a+b)>>16 }
	var low, high uint32
	for data = append(bytes.Clone(data), make([]byte, len(data)%2)...); len(data) > 0; data = data[2:] {
		low = add(low, uint32(data[0])<<8|uint32(data[1]))
		high = add(high, low)
	}
	return high<<16 | low
}

func TestChecksumOfLongInput(t *testing.T) {
	for _, data := range [][]byte{noise(3<<20 + 1), bytes.Repeat([]byte{0xff}, 3<<20), make([]byte, 3<<20)} {
		if got, want := fletcher32(data), plainFletcher32(data); got != want {
			t.Errorf("checksum %#x, want %#x", got, want)
		}
	}
}

func TestLZF(t *testing.T) {
	for _, c := range []struct{ stream, want string }{
		{"\x02abc", "abc"},
		{"\x02abc\x20\x02", "abcabc"},
		{"\x01ab\xe0\x01\x01\x00!", "abababababab!"},
	} {
		out := make([]byte, len(c.want))
		if _, err := decodeLZF(out, []byte(c.stream)); err != nil || string(out) != c.want {
			t.Errorf("%q decodes to %q, %v; want %q", c.stream, out, err, c.want)
		}
	}
	for _, stream := range []string{"\x02ab", "\x00a\x20", "\x00a\xe0\x00", "\x00a\x20\x01", "\x00a\xe0\xff\x00"} {
		if _, err := decodeLZF(make([]byte, 64), []byte(stream)); !errors.Is(err, ErrDamaged) {
			t.Errorf("%q: got %v, want ErrDamaged", stream, err)
		}
	}
}

func filter(id int, params ...uint32) Filter { return Filter{id, params} }

func TestChunkOfAnotherSizeIsDamaged(t *testing.T) {
	for _, p := range []Pipeline{{filter(Deflate, 4)}, {filter(Shuffle, 4)}, {filter(Fletcher32)}, {filter(Shuffle, 2), filter(Deflate, 1)}} {
		stored, err := p.Encode(new(Scratch), noise(100))
		if err != nil {
			t.Fatal(err)
		}
		for _, n := range []int{99, 101} {
			if err := p.Decode(new(Scratch), make([]byte, n), stored, 0); !errors.Is(err, ErrDamaged) {
				t.Errorf("%v: 100 bytes as %d: got %v, want ErrDamaged", p, n, err)
			}
		}
	}
}

func FuzzChecksum(f *testing.F) {
	f.Add([]byte("abcde"))
	f.Add([]byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, want := fletcher32(data), plainFletcher32(data); got != want {
			t.Fatalf("checksum %#x, want %#x", got, want)
		}
		stored := appendChecksum(bytes.Clone(data))
		if got, err := stripChecksum(stored); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("stripped to %x, %v", got, err)
		}
	})
}

func FuzzInflate(f *testing.F) {
	var seed bytes.Buffer
	w := zlib.NewWriter(&seed)
	fmt.Fprint(w, "to and fro, to and fro, to and fro")
	if err := w.Close(); err != nil {
		f.Fatal(err)
	}
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, stream []byte) {
		out := make([]byte, 4096)
		n, err := inflate(out, stream)
		r, zlibErr := zlib.NewReader(bytes.NewReader(stream))
		if zlibErr != nil || stream[1]&0x20 != 0 { // HDF5 has no preset dictionaries
			return
		}
		want, zlibErr := io.ReadAll(io.LimitReader(r, int64(len(out))+1))
		if zlibErr == nil && len(want) <= len(out) && (err != nil || !bytes.Equal(out[:n], want)) {
			t.Fatalf("got %x, %v; want %x", out[:n], err, want)
		}
	})
}

// FuzzPipeline decodes arbitrary bytes, then round-trips them, through any
// order of filters with any of them skipped.
func FuzzPipeline(f *testing.F) {
	f.Add([]byte{4<<2 | 1, 4 << 2, 2}, uint32(0), []byte("0123456789abcdef0123456789"))
	f.Add([]byte{2, 8<<2 | 1, 0, 3}, uint32(9), noise(300))
	f.Fuzz(func(t *testing.T, stages []byte, skipped uint32, data []byte) {
		var all, applied Pipeline
		for i, b := range stages[:min(len(stages), 5)] {
			stage := filter([]int{Deflate, Shuffle, Fletcher32, LZF}[b&3], uint32(b>>2))
			all = append(all, stage)
			if skipped>>i&1 == 0 {
				applied = append(applied, stage)
			}
		}
		if err := all.Decode(new(Scratch), make([]byte, 64), data, skipped); err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatal(err)
		}
		if !applied.CanEncode() {
			return
		}
		stored, err := applied.Encode(new(Scratch), data)
		if err != nil {
			t.Fatal(err)
		}
		got := make([]byte, len(data))
		if err := all.Decode(new(Scratch), got, stored, skipped); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("%v: got %x, %v", all, got, err)
		}
	})
}

func BenchmarkFilters(b *testing.B) {
	in, out := noise(1<<20), make([]byte, 1<<20)
	run := func(name string, f func()) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(in)))
			for b.Loop() {
				f()
			}
		})
	}
	for _, size := range []int{2, 4, 8, 24} {
		run(fmt.Sprint("shuffle/", size), func() { shuffle(out, in, size) })
		run(fmt.Sprint("unshuffle/", size), func() { unshuffle(out, in, size) })
	}
	s := new(Scratch)
	run("shuffle bits", func() {
		for at := 0; at < len(in); at += 8192 {
			s.shuffleBits(out[at:][:8192], in[at:][:8192], 4)
		}
	})
	run("unshuffle bits", func() {
		for at := 0; at < len(in); at += 8192 {
			s.unshuffleBits(out[at:][:8192], in[at:][:8192], 4)
		}
	})
	run("fletcher32", func() { fletcher32(in) })
}
