package hdf5x

import (
	"fmt"
	"runtime"
	"sync"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/fifo"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// A chunkJob is one chunk, or other tile, on its way between the file and the user's slice.
// Its buffers serve the next one too.
type chunkJob struct {
	grid.Tile
	stored  []byte // as it is in the file
	skipped uint32 // the filters that its writer left out

	scratch     codec.Scratch
	read, chunk []byte
	encoded     convert.Buffer
	running     bool // its result has yet to be taken from done
	done        chan error
}

var chunkJobs = sync.Pool{New: func() any { return &chunkJob{done: make(chan error, 1)} }}

func getChunkJob() *chunkJob { return chunkJobs.Get().(*chunkJob) }

// sized makes *buf n bytes long, with any contents, and returns it.
func sized[T any](buf *[]T, n int) []T {
	if cap(*buf) < n {
		*buf = make([]T, n)
	}
	*buf = (*buf)[:n]
	return *buf
}

// chunkSteps are what happens to each chunk. Only code runs on other
// goroutines, so native calls and fault points come in a fixed order.
type chunkSteps struct {
	begin  func(*chunkJob) (needsCoding bool, err error) // may be nil
	code   func(*chunkJob) error
	finish func(*chunkJob) error // may be nil
}

// eachTile cuts s by a grid whose cells take size bytes, and takes the tiles
// through steps, coding as many at once as there are cores.
func (a access) eachTile(s grid.Selection, shape []int, size int, steps chunkSteps) (err error) {
	// The extra jobs keep the cores busy while this goroutine does the I/O.
	width := min(runtime.GOMAXPROCS(0)+2, s.Cells(shape), a.width(size))
	// The jobs take turns, so the next is always the one that started first.
	jobs, turn := make([]*chunkJob, width), 0
	finish := func(j *chunkJob) {
		if !j.running {
			return
		}
		j.running = false
		if codeErr := <-j.done; err == nil {
			err = codeErr
		}
		if err == nil && steps.finish != nil {
			err = steps.finish(j)
		}
	}
	defer func() {
		for i := range jobs {
			if j := jobs[(turn+i)%width]; j != nil {
				finish(j)
				j.release()
			}
		}
	}()
	for tile := range s.Tiles(shape) {
		if jobs[turn] == nil {
			jobs[turn] = getChunkJob()
		}
		j, needsCoding := jobs[turn], true
		if finish(j); err != nil {
			return err
		}
		if j.Tile = tile; steps.begin != nil {
			if needsCoding, err = steps.begin(j); err != nil {
				return err
			}
		}
		if !needsCoding {
			continue
		}
		j.running, turn = true, (turn+1)%width
		if width == 1 || size < 4<<10 { // too little to be worth a goroutine
			j.done <- steps.code(j)
		} else {
			go func() { j.done <- steps.code(j) }()
		}
	}
	return nil
}

// width returns how many jobs memory allows at once. Each has up to four buffers of the given size.
func (a access) width(size int) int { return int(max(a.file.maxRead, 64<<20)/4)/size + 1 }

func (j *chunkJob) release() {
	j.stored = nil // it may be part of the user's slice
	j.encoded.Release()
	chunkJobs.Put(j)
}

// readStored sets j.stored, to nothing if the chunk was never written.
func (a access) readStored(l h5.Lib, j *chunkJob) (err error) {
	// The number of calls must not depend on what the pool held.
	room := min(a.Filters.Bound(a.chunkBytes), 4<<20)
	for {
		buf := sized(&j.read, room)
		room, j.skipped, err = l.DreadChunk(a.id, j.Origin, buf)
		switch {
		case err != nil:
			return a.readFailed(err)
		case room <= len(buf):
			j.stored = buf[:room]
			return nil
		case room > 2*a.Filters.Bound(a.chunkBytes)+4096:
			return j.wrap(fmt.Errorf("%w: it claims to take %d bytes", codec.ErrDamaged, room))
		}
	}
}

func (a access) decodeChunk(j *chunkJob, chunk []byte) error {
	return j.wrap(a.Filters.Decode(&j.scratch, chunk, j.stored, j.skipped))
}

// wrap says which chunk err is about, unless it is nil.
func (j *chunkJob) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("at %v: %w", j.Origin, err)
}

// covers reports whether a tile is all of its chunk, or all that lies before ends.
func covers(t grid.Tile, chunk, ends []int) bool {
	for d, n := range t.Count {
		if n != chunk[d] && (t.Start[d] != t.Origin[d] || t.Start[d]+n != ends[d]) {
			return false
		}
	}
	return true
}

// decodes reports whether the chunks are filtered, in ways that we can undo.
func (st *storage) decodes() bool { return st.plain && len(st.Filters) > 0 && st.Filters.CanDecode() }

// chunkCacheBytes is how much a chunkCache holds, unless one chunk is larger.
const chunkCacheBytes = 8 << 20

// A chunkCache keeps a value for each of some chunks, by their origins.
type chunkCache[V any] struct{ values fifo.Cache[string, V] }

func (c *chunkCache[V]) get(origin []int) (V, bool) {
	return c.values.Get(string(convert.Bytes(origin)))
}

func (c *chunkCache[V]) put(origin []int, value V, size int) {
	c.values.Put(string(convert.Bytes(origin)), value, size, chunkCacheBytes)
}
