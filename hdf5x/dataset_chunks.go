package hdf5x

import (
	"encoding/binary"
	"iter"
	"runtime"
	"sync"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
)

// A chunkJob is one chunk on its way between the file and the user's slice.
// Its buffers serve the next one too.
type chunkJob struct {
	grid.Tile
	stored  []byte // as it is in the file
	skipped uint32 // the filters that its writer left out

	scratch     codec.Scratch
	read, chunk []byte
	encoded     convert.Buffer
	done        chan error
}

var chunkJobs = sync.Pool{New: func() any { return &chunkJob{done: make(chan error, 1)} }}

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
	begin  func(*chunkJob) (needsCoding bool, err error)
	code   func(*chunkJob) error
	finish func(*chunkJob) error // may be nil
}

// eachChunk takes the tiles through steps, coding as many at once as there are cores.
func (a access) eachChunk(tiles iter.Seq[grid.Tile], count int, steps chunkSteps) (err error) {
	// The extra jobs keep the cores busy while this goroutine does the I/O.
	// Each has up to four buffers of a chunk's size.
	width := min(runtime.GOMAXPROCS(0)+2, count, int(max(a.file.maxRead, 64<<20)/4)/a.chunkBytes+1)
	var running []*chunkJob // oldest first
	finishOldest := func() {
		j := running[0]
		running = running[1:]
		if codeErr := <-j.done; err == nil {
			err = codeErr
		}
		if err == nil && steps.finish != nil {
			err = steps.finish(j)
		}
		j.release()
	}
	defer func() {
		for len(running) > 0 {
			finishOldest()
		}
	}()
	for tile := range tiles {
		j := chunkJobs.Get().(*chunkJob)
		j.Tile = tile
		var needsCoding bool
		if needsCoding, err = steps.begin(j); err != nil || !needsCoding {
			j.release()
		} else if running = append(running, j); width == 1 || len(a.Filters) == 0 {
			j.done <- steps.code(j)
		} else {
			go func() { j.done <- steps.code(j) }()
		}
		if len(running) == width {
			finishOldest()
		}
		if err != nil {
			break
		}
	}
	return err
}

func (j *chunkJob) release() {
	j.stored = nil // it may be part of the user's slice
	chunkJobs.Put(j)
}

// chunkCacheBytes is how much a chunkCache holds, unless one chunk is larger.
const chunkCacheBytes = 8 << 20

// A chunkCache keeps the chunks that small reads have decoded, as the next
// read is likely to want more of them. Its chunks never change.
type chunkCache struct {
	mu     sync.Mutex
	chunks map[string][]byte
	order  []string // oldest first
}

func appendKey(key []byte, origin []int) []byte {
	for _, n := range origin {
		key = binary.AppendUvarint(key, uint64(n))
	}
	return key
}

func (c *chunkCache) get(origin []int) []byte {
	key := appendKey(make([]byte, 0, 32), origin)
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.chunks[string(key)]
}

func (c *chunkCache) put(origin []int, chunk []byte) {
	const overhead = 128
	key := string(appendKey(nil, origin))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.chunks == nil {
		c.chunks = make(map[string][]byte)
	}
	if len(c.order) >= max(chunkCacheBytes/(len(chunk)+overhead), 1) {
		delete(c.chunks, c.order[0])
		c.order = c.order[1:]
	}
	c.chunks[key], c.order = chunk, append(c.order, key)
}
