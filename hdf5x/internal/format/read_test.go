package format

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

type countingReader struct {
	*bytes.Reader
	reads, bytes int
}

func (r *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	r.reads, r.bytes = r.reads+1, r.bytes+len(p)
	return r.Reader.ReadAt(p, offset)
}

func (r *countingReader) open() (*File, error) {
	return Open(r, func() (int64, error) { return r.Size(), nil }, 0)
}

func TestEachReadIsAFaultPoint(t *testing.T) {
	for _, data := range append(randomFiles(t, "6", "100"), everyStructure(t)) {
		sound := &countingReader{Reader: bytes.NewReader(data)}
		explore(must(sound.open()), 5)
		for failing := 1; failing <= sound.reads; failing++ {
			r, passed := &countingReader{Reader: bytes.NewReader(data)}, 0
			disarm := must(fault.Arm(func(fault.Site) bool { passed++; return passed == failing }))
			f, err := r.open()
			if err == nil {
				err = errors.Join(explore(f, 5).errs...)
			}
			disarm()
			if !errors.Is(err, fault.ErrInjected) || errors.Is(err, ErrDamaged) || r.reads != passed-1 {
				t.Fatalf("point %d of %d, among %d reads, gives %v", failing, passed, r.reads, err)
			}
			if f != nil { // the failure has not been remembered
				if errs := explore(f, 5).errs; errs != nil {
					t.Fatal(errs)
				}
			}
		}
	}
}

func TestOneChunkOfManyTakesFewReads(t *testing.T) {
	const side = 520 // so that the oldest kind of B-tree has four levels
	for _, c := range []struct{ options, most string }{
		{"", "None"}, {"libver='latest'", "(U, 520)"}, {"libver='latest'", "(U, U)"},
	} {
		data := h5pyFile(t, c.options, `
creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
creation.set_chunk((1, 1))
creation.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
creation.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
U = h5py.h5s.UNLIMITED
h5py.h5d.create(f.id, b"d", h5py.h5t.STD_U8LE, h5py.h5s.create_simple((520, 520), `+c.most+`), creation)`)
		for range 200 {
			r := &countingReader{Reader: bytes.NewReader(data)}
			root := must(must(r.open()).Root()).(group)
			s := must(must(root.Open(must(root.Link("d")))).(store.Dataset).Storage())
			chunk := must(s.Index.Find([]int{rand.IntN(side), rand.IntN(side)}))
			if must(s.Data.ReadAt(make([]byte, chunk.Size), chunk.Offset)) != 1 || r.reads > 8 || r.bytes > 1<<20 {
				t.Fatalf("%v: %d reads of %d bytes", c, r.reads, r.bytes)
			}
		}
	}
}

func TestCacheStaysWithinItsBound(t *testing.T) {
	var c cache
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			data := make([]byte, 1<<20)
			for range 20000 {
				k := key{address: rand.Uint64N(1 << 14)}
				if e := c.get(k); e == nil {
					c.put(&entry{key: k, data: data[:1<<rand.IntN(21)]})
				} else if e.key != k {
					t.Errorf("asked for %v, and got %v", k, e.key)
				}
			}
		})
	}
	wg.Wait()
	held := 0
	for i := range uint64(cacheSlots) {
		if e := c.slot(i).Load(); e != nil {
			held += e.bytes
		}
	}
	if int64(held) != c.bytes.Load() || held > cacheBytes+4<<20 || held < cacheBytes/2 {
		t.Errorf("the cache holds %d bytes, and counts %d", held, c.bytes.Load())
	}
}
