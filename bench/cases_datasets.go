package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"reflect"
	"slices"

	"github.com/safehandle/safehandle/hdf5x"
)

// A table is a dataset that every side of a case reads from its input file.
type table[T any] struct {
	title string
	n     int
	bytes int // of one element, or zero if they vary
	value func(i int, random *rand.Rand) T
	opts  []hdf5x.DatasetOption
}

func (t table[T]) values() []T {
	values, random := make([]T, t.n), rand.New(rand.NewPCG(1, 2))
	for i := range values {
		values[i] = t.value(i, random)
	}
	return values
}

func (t table[T]) writeFile(path string, values []T) {
	f := must(hdf5x.Create(path))
	defer f.Close()
	check(hdf5x.WriteDataset(f, "data", values, t.opts...))
	check(f.Close())
}

func (t table[T]) newCase(verb string, ours func(*B), peers ...Peer) Case {
	return Case{
		Name: "hdf5x/" + verb + " " + t.title, Ours: ours, Peers: peers, Bytes: int64(t.n * t.bytes),
		Input: func(path string) { t.writeFile(path, t.values()) },
	}
}

func withInput(b *B, use func(*hdf5x.Dataset)) {
	f := must(hdf5x.Open(b.Path("input")))
	defer f.Close()
	d := must(f.OpenDataset("data"))
	defer d.Close()
	use(d)
}

// eachNewFile times write, which makes a file at path.
func eachNewFile(b *B, write func(path string)) {
	for b.Loop() {
		write(b.Path("out.h5"))
		b.Pause()
		check(os.Remove(b.Path("out.h5")))
		b.Resume()
	}
}

func readAll[T any](n int) func(*B) {
	return func(b *B) {
		withInput(b, func(d *hdf5x.Dataset) {
			values := make([]T, n)
			for b.Loop() {
				check(hdf5x.ReadInto(d, values, nil, nil))
			}
		})
	}
}

// addWhole adds writing and reading all of t, with the least speed-ups over C and h5py.
func addWhole[T any](t table[T], overC, overH5py float64) {
	write := func(b *B) {
		values := t.values()
		eachNewFile(b, func(path string) { t.writeFile(path, values) })
	}
	hasStrings := 1 - min(t.bytes, 1)
	peers := func(verb string) []Peer {
		peers := []Peer{C("datasets", verb+"_all", hasStrings).Faster(overC), Python("datasets", verb+"_all").Faster(overH5py)}
		// At its fastest, h5py keeps strings as bytes and structs packed, and converts nothing.
		if kind := reflect.TypeFor[T]().Kind(); kind == reflect.String || kind == reflect.Struct {
			peers = append(peers, Python("datasets", verb+"_like_go").Named("Python, converting").Faster(overH5py))
		}
		return peers
	}
	add(t.newCase("write", write, peers("write")...), t.newCase("read", readAll[T](t.n), peers("read")...))
}

// addAppend adds copying a table of four columns to a new file, ten rows at a time.
func addAppend(t table[float32]) {
	const rows, columns = 10, 4
	t.opts = append(t.opts, hdf5x.Shape(t.n/columns, columns), hdf5x.MaxShape(hdf5x.Unlimited, columns), hdf5x.Chunks(4096, columns))
	ours := func(b *B) {
		values := t.values()
		eachNewFile(b, func(path string) {
			f := must(hdf5x.Create(path))
			defer f.Close()
			d := must(hdf5x.CreateDataset[float32](f, "data", append(t.opts, hdf5x.Shape(0, columns))...))
			for batch := range slices.Chunk(values, rows*columns) {
				check(hdf5x.Append(d, batch))
			}
			check(d.Close())
			check(f.Close())
		})
	}
	add(t.newCase("append", ours, C("datasets", "append_batches", rows), Python("datasets", "append_batches", rows).Faster(2)))
}

// addWindows adds reading or writing a window of a square table, which moves diagonally by step.
func addWindows(verb, title string, rows, columns, stride, step int, opts ...hdf5x.DatasetOption) {
	const side = 2048
	t := table[float32]{title: title, n: side * side, value: signal, opts: append(opts, hdf5x.Shape(side, side))}
	open, move := hdf5x.Open, hdf5x.ReadStridedInto[float32]
	if verb == "write" {
		open, move = hdf5x.OpenReadWrite, hdf5x.WriteStrided[float32]
	}
	ours := func(b *B) {
		f := must(open(b.Path("input")))
		defer f.Close()
		d := must(f.OpenDataset("data"))
		defer d.Close()
		window, count, strides := make([]float32, rows*columns), []int{rows, columns}, []int{stride, stride}
		for at := 0; b.Loop(); at += step {
			start := []int{at % (side - (rows-1)*stride), at % (side - (columns-1)*stride)}
			check(move(d, window, start, count, strides))
		}
	}
	args := []any{verb, rows, columns, stride, step}
	add(t.newCase(verb, ours, C("datasets", "windows", args...), Python("datasets", "windows", args...)))
}

// addForeign adds reading float32 values into T, once h5py has stored them with
// the given arguments, which hdf5x cannot.
func addForeign[T any](title string, n int, arguments string, peers ...Peer) {
	t := table[float32]{title, n, 4, signal, nil}
	c := t.newCase("read", readAll[T](n), peers...)
	c.Input = func(path string) {
		t.writeFile(path, t.values())
		script := `import sys, h5py
with h5py.File(sys.argv[1]) as f: values = f["data"][...]
with h5py.File(sys.argv[1], "w") as f: f.create_dataset("data", data=values, ` + arguments + ")"
		if out, err := exec.Command(cmp.Or(os.Getenv("PYTHON"), "/usr/bin/python3"), "-c", script, path).CombinedOutput(); err != nil {
			check(fmt.Errorf("%w: %s", err, out))
		}
	}
	add(c)
}

// addBlocks adds reading a table in blocks of 2 MiB.
func addBlocks(t table[float32]) {
	const block = 1 << 19
	ours := func(b *B) {
		withInput(b, func(d *hdf5x.Dataset) {
			for b.Loop() {
				for _, err := range hdf5x.Blocks[float32](context.Background(), d, block) {
					check(err)
				}
			}
		})
	}
	add(t.newCase("read", ours, C("datasets", "read_blocks", block), Python("datasets", "read_blocks", block)))
}

// addSmall adds writing and reading many datasets of 100 elements.
func addSmall(count int) {
	values, names := table[float32]{n: 100, value: signal}.values(), make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("d", i)
	}
	writeFile := func(path string) {
		f := must(hdf5x.Create(path))
		defer f.Close()
		for _, name := range names {
			check(hdf5x.WriteDataset(f, name, values))
		}
		check(f.Close())
	}
	read := func(b *B) {
		f := must(hdf5x.Open(b.Path("input")))
		defer f.Close()
		for b.Loop() {
			for _, name := range names {
				must(hdf5x.ReadDataset[float32](f, name))
			}
		}
	}
	newCase := func(verb string, ours func(*B), overC float64) Case {
		return Case{
			Name: fmt.Sprintf("hdf5x/%s %d datasets of 100", verb, count), Ours: ours, Input: writeFile,
			Peers: []Peer{C("datasets", verb+"_small", count).Faster(overC), Python("datasets", verb+"_small", count)},
		}
	}
	add(newCase("write", func(b *B) { eachNewFile(b, writeFile) }, 0), newCase("read", read, 3))
}

// signal is a slow wave as a 16-bit instrument would record it.
func signal(i int, random *rand.Rand) float32 {
	return float32(math.Round(8000*math.Sin(float64(i)/500)+4*random.NormFloat64())) / 1024
}

// pixel is a count of photons from a smooth scene.
func pixel(i int, random *rand.Rand) uint16 {
	light := 900 + 500*math.Sin(float64(i)/3000)
	return uint16(light + math.Sqrt(light)*random.NormFloat64())
}

// rareEvent is zero but for one value in fifty.
func rareEvent(_ int, random *rand.Rand) uint16 { return uint16(1 - min(random.IntN(50), 1)) }

// setting changes rarely.
func setting(i int, _ *rand.Rand) float32 { return float32(math.Sin(float64(i / 300))) }

func label(i int, _ *rand.Rand) string { return fmt.Sprint("sample-", i) }

type hit struct {
	ID     int64
	At     [3]float32
	Energy float64
	Layer  uint8
}

type namedHit struct {
	Name   string
	Energy float64
	Layer  uint8
}

func init() {
	const withinC = 1 / 1.1
	deflate := []hdf5x.DatasetOption{hdf5x.Deflate(4)}
	shuffled := []hdf5x.DatasetOption{hdf5x.Deflate(4), hdf5x.Shuffle()}
	for _, mib := range []int{8, 80} {
		size := fmt.Sprint(mib, " MiB")
		addWhole(table[float32]{size + " contiguous", mib << 18, 4, signal, nil}, withinC, withinC)
		addWhole(table[float32]{size + " float32, deflate", mib << 18, 4, signal, deflate}, 3, 3)
		addWhole(table[float32]{size + " float32, shuffle+deflate", mib << 18, 4, signal, shuffled}, 3, 3)
		addWhole(table[float32]{size + " float32, checksum", mib << 18, 4, signal, []hdf5x.DatasetOption{hdf5x.Checksum()}}, 0, 1)
		addForeign[float32](size+" float32, shuffle+LZF", mib<<18, `compression="lzf", shuffle=True`, Python("datasets", "read_all"))
		addForeign[float64](size+" big-endian float32 as float64", mib<<18, `dtype=">f4"`, C("datasets", "read_doubles"), Python("datasets", "read_doubles"))
		addBlocks(table[float32]{size + " contiguous, by blocks", mib << 18, 4, signal, nil})
	}
	addWhole(table[uint16]{"8 MiB uint16, deflate", 8 << 19, 2, pixel, deflate}, 3, 3)
	addWhole(table[uint16]{"8 MiB uint16, shuffle+deflate", 8 << 19, 2, pixel, shuffled}, 3, 3)
	addWhole(table[uint16]{"8 MiB sparse uint16, deflate", 8 << 19, 2, rareEvent, deflate}, 3, 3)
	addWhole(table[float32]{"8 MiB of long runs, deflate", 8 << 18, 4, setting, deflate}, 3, 3)
	for _, thousands := range []int{20, 200} {
		n, count := 1000*thousands, fmt.Sprint(thousands, ",000")
		addWhole(table[string]{count + " strings", n, 0, label, nil}, 0, 2)
		addWhole(table[hdf5x.FixedString]{count + " fixed strings", n, len(label(n-1, nil)), func(i int, r *rand.Rand) hdf5x.FixedString {
			return hdf5x.FixedString(label(i, r))
		}, nil}, 0, 1)
		addWhole(table[hit]{count + " structs", n, 29, func(i int, r *rand.Rand) hit {
			return hit{int64(i), [3]float32{r.Float32(), r.Float32(), r.Float32()}, r.Float64(), uint8(i)}
		}, nil}, 0, 2)
		addWhole(table[namedHit]{count + " structs with a string", n, 0, func(i int, r *rand.Rand) namedHit {
			return namedHit{label(i, r), r.Float64(), uint8(i)}
		}, nil}, 0, 2)
	}
	addSmall(100)
	addSmall(1000)
	addAppend(table[float32]{"200 batches of 10 rows", 200 * 40, 4, signal, nil})
	addAppend(table[float32]{"2,000 batches of 10 rows", 2000 * 40, 4, signal, nil})
	addAppend(table[float32]{"2,000 batches, deflate", 2000 * 40, 4, signal, deflate})
	addWindows("read", "a row, contiguous", 1, 2048, 1, 1)
	addWindows("read", "64x64, contiguous", 64, 64, 1, 97)
	addWindows("read", "every 4th of 2048x2048, contiguous", 512, 512, 4, 1)
	addWindows("read", "a row, deflate", 1, 2048, 1, 1, shuffled...)
	addWindows("read", "64x64, deflate", 64, 64, 1, 97, shuffled...)
	addWindows("read", "every 4th of 2048x2048, deflate", 512, 512, 4, 1, shuffled...)
	addWindows("write", "a row, contiguous", 1, 2048, 1, 1)
	addWindows("write", "64x64, contiguous", 64, 64, 1, 97)
	addWindows("write", "every 4th of 2048x2048, contiguous", 512, 512, 4, 1)
	addWindows("write", "64x64, deflate", 64, 64, 1, 97, shuffled...)
}
