package handle

import "runtime"

// A worker is the goroutine that is locked to a Thread's OS thread.
type worker struct {
	id             uint64
	uses, releases chan *job
	stopped        chan struct{}
}

type job struct {
	f        func() error
	done     chan struct{}
	returned bool
	err      error
	panicked any
}

func startWorker() *worker {
	w := &worker{uses: make(chan *job), releases: make(chan *job), stopped: make(chan struct{})}
	started := make(chan struct{})
	go func() {
		// Never unlocked, so that the thread's native state dies with it.
		runtime.LockOSThread()
		w.id = threadID()
		close(started)
		w.serve()
	}()
	<-started
	return w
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
	defer close(j.done)
	defer func() { j.panicked = recover() }()
	j.err = j.f()
	j.returned = true
}

func (w *worker) do(queue chan<- *job, f func() error) error {
	if threadID() == w.id {
		return f()
	}
	j := &job{f: f, done: make(chan struct{})}
	queue <- j
	<-j.done
	if j.panicked != nil {
		panic(j.panicked)
	}
	if !j.returned {
		runtime.Goexit()
	}
	return j.err
}

// releasesForCaller returns the queue of releases if the caller is on w's
// thread, and otherwise nil. w may be nil.
func (w *worker) releasesForCaller() <-chan *job {
	if w == nil || threadID() != w.id {
		return nil
	}
	return w.releases
}
