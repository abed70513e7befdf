package main

import (
	"cmp"
	"errors"
	"iter"
	"path/filepath"
	"runtime"
	"time"
)

// B drives the Go side of a case.
type B struct {
	dir  string
	left int // operations that Loop has still to start in this turn

	turns   chan int    // operations to do next; closed when there are no more
	samples chan sample // closed when the function has returned
	err     error       // valid once samples is closed

	timing  bool
	since   time.Time
	mallocs uint64 // the process's count at since
	memory  runtime.MemStats
	sample  sample
}

// Path returns the path of a file in this side's folder.
func (b *B) Path(name string) string { return filepath.Join(b.dir, name) }

// Loop reports whether to do one more operation.
func (b *B) Loop() bool {
	if b.left <= 0 {
		b.left = b.nextTurn()
	}
	b.left--
	return b.left >= 0
}

// Batches yields how many operations to do next. The whole body is timed.
func (b *B) Batches() iter.Seq[int] {
	return func(yield func(int) bool) {
		for n := b.nextTurn(); n > 0 && yield(n); n = b.nextTurn() {
		}
	}
}

// Pause stops the clock and the count of allocations.
func (b *B) Pause() {
	if !b.timing {
		return
	}
	b.sample.elapsed += time.Since(b.since)
	runtime.ReadMemStats(&b.memory)
	b.sample.allocs += b.memory.Mallocs - b.mallocs
	b.timing = false
}

// Resume undoes Pause.
func (b *B) Resume() {
	runtime.ReadMemStats(&b.memory)
	b.mallocs = b.memory.Mallocs
	b.timing = true
	b.since = time.Now()
}

// nextTurn hands in the turn that has ended and waits for another.
func (b *B) nextTurn() int {
	b.Pause()
	b.samples <- b.sample
	b.sample = sample{}
	n := <-b.turns
	if n > 0 {
		b.Resume()
	}
	return n
}

// startGo runs f as far as its loop.
func startGo(f func(*B), dir string) (side, error) {
	b := &B{dir: dir, turns: make(chan int), samples: make(chan sample)}
	go func() {
		defer close(b.samples)
		b.err = attempt(func() { f(b) })
	}()
	if _, err := b.await(); err != nil {
		return nil, err
	}
	return b, nil
}

func (b *B) await() (sample, error) {
	s, ok := <-b.samples
	if !ok {
		return s, cmp.Or(b.err, errors.New("returned before its loop had ended"))
	}
	return s, nil
}

func (b *B) run(n int) (sample, error) {
	start := time.Now()
	b.turns <- n
	s, err := b.await()
	s.wall = time.Since(start)
	runtime.GC() // or the next side would pay for this one's garbage
	return s, err
}

func (b *B) stop() error {
	close(b.turns)
	if _, again := <-b.samples; again {
		return errors.New("has a second loop")
	}
	return b.err
}
