package handle

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
)

// workers finds a worker by its threadID.
var workers sync.Map

// A worker is the goroutine that is locked to a Thread's OS thread.
type worker struct {
	id             uint64
	uses, releases chan *job
	stopped        chan struct{}
	forgotten      reapQueue // its own, so that a busy thread holds up no other handles
}

type job struct {
	f        func() error
	running  sync.Mutex // held until it has run; a channel could belong to a bubble
	returned bool
	err      error
	panicked any
}

// startWorker stays out of bubbles, since the backstop must reach the worker.
func startWorker() *worker {
	w := new(worker)
	unbubbled(w.start)
	return w
}

func (w *worker) start() {
	w.uses, w.releases, w.stopped = make(chan *job), make(chan *job), make(chan struct{})
	started := make(chan struct{})
	go func() {
		// Never unlocked, so that the thread's native state dies with it.
		runtime.LockOSThread()
		w.id = threadID()
		workers.Store(w.id, w)
		defer workers.Delete(w.id)
		close(started)
		w.serve()
	}()
	<-started
}

func (w *worker) stop() error {
	close(w.stopped)
	return nil
}

func (w *worker) serve() {
	serving := true
	defer func() {
		if serving {
			w.serve() // a job called Goexit, but the thread is still needed
		}
	}()
	for serving {
		select {
		case j := <-w.uses:
			j.run()
		case j := <-w.releases:
			j.run()
		case <-w.stopped:
			serving = false
		}
	}
}

func (j *job) run() {
	defer j.running.Unlock()
	defer func() {
		j.panicked = recover()
		if err, ok := j.panicked.(runtime.Error); ok {
			// Such a value says nothing without the stack that it came from.
			j.panicked = fmt.Errorf("%w\n\non a handle.Thread, in %s", err, debug.Stack())
		}
	}()
	j.err = j.f()
	j.returned = true
}

func (w *worker) do(queue chan<- *job, f func() error) error {
	if threadID() == w.id {
		return f()
	}
	j := &job{f: f}
	j.running.Lock()
	queue <- j
	j.running.Lock()
	if j.panicked != nil {
		panic(j.panicked)
	}
	if !j.returned {
		runtime.Goexit()
	}
	return j.err
}

// releasesHere returns the queue of releases of the Thread that the caller is
// on, or nil.
func releasesHere() <-chan *job {
	if w, ok := workers.Load(threadID()); ok {
		return w.(*worker).releases
	}
	return nil
}

// backstop returns the queue for forgotten handles of w, which may be nil.
func (w *worker) backstop() *reapQueue {
	if w == nil {
		return &backstop
	}
	return &w.forgotten
}
