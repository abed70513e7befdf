package array

import (
	"runtime"
	"sync"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
)

// A job is one goroutine's share of a read or a write. Jobs are pooled, to reuse their buffers.
type job struct {
	grid.Tile
	batch  []chunk
	runs   []grid.Run
	stored []byte // what a write has ready for the file

	fetched, cell, packed []byte
	scratch               codec.Scratch
	source                convert.Source
	encoded               convert.Buffer
}

var jobs = sync.Pool{New: func() any { return new(job) }}

func getJob() *job { return jobs.Get().(*job) }

func (j *job) release() {
	// None of these may keep the user's slice or file alive.
	j.stored, j.scratch.Plugin = nil, nil
	j.source.Reset(nil, nil, nil)
	j.encoded.Release()
	j.encoded.File = nil
	jobs.Put(j)
}

// sized makes *buf n values long, with any contents, and returns it.
func sized[T any](buf *[]T, n int) []T {
	if cap(*buf) < n {
		*buf = make([]T, n)
	}
	*buf = (*buf)[:n]
	return *buf
}

// A schedule shares the tiles of a selection among goroutines.
type schedule struct {
	grid.Tiler
	width int // the most goroutines, the caller's included

	begin  func(*job) error // takes tiles, one job at a time; nil takes one
	work   func(*job) error // runs for several at once
	finish func(*job) error // runs in the order of begin; may be nil

	mu              sync.Mutex
	turn            sync.Cond
	helpers         sync.WaitGroup
	begun, finished int
	err             error
	failed          int // the number of the earliest job that failed, whose error is err
}

// width returns how many goroutines should work on n cells of the given size.
// Each has up to four buffers of that size.
func (l *layout) width(n, size int) int {
	if grid.Product(n, size) < 64<<10 { // too little to be worth waking a core
		return 1
	}
	return min(runtime.GOMAXPROCS(0), int(max(l.limit(), 64<<20)/4)/size+1)
}

func (s *schedule) run() error {
	s.turn.L = &s.mu
	func() {
		defer s.helpers.Wait() // also if the user's io.ReaderAt panics
		s.worker()
	}()
	return s.err
}

func (s *schedule) worker() {
	j := getJob()
	defer j.release()
	for {
		n, ok := s.take(j)
		if !ok {
			return
		}
		err := s.work(j)
		if err == nil && s.finish != nil && s.await(n) {
			err = s.finish(j)
		}
		if err != nil || s.finish != nil {
			s.mu.Lock()
			s.finished++
			s.fail(n, err)
			s.mu.Unlock()
		}
	}
}

// take begins the next job, if there is one, and returns its number.
func (s *schedule) take(j *job) (n int, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil || !s.More() {
		return 0, false
	}
	n, s.begun = s.begun, s.begun+1
	if s.begin == nil {
		j.Tile = s.Next()
	} else if err := s.begin(j); err != nil {
		s.fail(n, err)
		return 0, false
	}
	if s.width > 1 && s.More() {
		s.width--
		s.helpers.Go(s.worker)
	}
	return n, true
}

// await waits until it is job n's turn to finish, and reports whether it should.
func (s *schedule) await(n int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.finished < n && s.err == nil {
		s.turn.Wait()
	}
	return s.err == nil
}

// fail records err, unless it is nil, and wakes those who await.
func (s *schedule) fail(n int, err error) {
	if err != nil && (s.err == nil || n < s.failed) {
		s.err, s.failed = err, n
	}
	s.turn.Broadcast()
}
