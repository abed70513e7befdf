package fuzz

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/safehandle/safehandle/internal/allowance"
	"github.com/safehandle/safehandle/internal/replay"
)

// A scout is a copy of the test's process, which runs each sequence before this
// process does. A crash or a hang in C then costs only the copy.
//
// A scout shows only whether a sequence crashes or hangs. This process decides
// whether it passes, because the test's variables and coverage are here.
type scout struct {
	test, seat string
	limit      time.Duration // for each step

	slowest     time.Duration // of the sequences that it survived
	unavailable error         // why sequences run unguarded
	process     *scoutProcess // nil before the first sequence, and after a death
}

type scoutProcess struct {
	cmd      *exec.Cmd
	dir      string   // for its temporary files, which a crash would leave behind
	output   *os.File // its stdout and stderr
	orders   *os.File
	news     *os.File
	send     *gob.Encoder
	receive  *gob.Decoder
	finished chan struct{}
}

// An order asks a scout to run a program.
type order struct {
	Opcodes byte
	Steps   [][]byte // each a selector, then arguments
	Listing bool
	Limit   time.Duration
}

// A progress is how far a sequence has come.
type progress struct {
	Steps  []string // so far, if they are being listed
	Line   string   // of the operation that is running
	Ending bool     // all steps have run
	Hung   string   // the stacks of all goroutines, if the step is past its limit
	Idle   bool     // the scout waits for an order
}

// startLimit bounds what a test does before it comes to its Machine.
const startLimit = 2 * time.Minute

// ownSeat is set in a scout. A seat names one use of a Machine, and this is the
// one whose sequences the scout runs.
var ownSeat = func() string {
	defer os.Unsetenv(scoutEnv) //nolint:errcheck // only keeps it from the scout's own children
	return os.Getenv(scoutEnv)
}()

var seats struct {
	sync.Mutex
	taken map[string]int
}

// takeSeat returns the next seat of a test: the test's name and a count.
func takeSeat(t interface{ Name() string }) string {
	seats.Lock()
	defer seats.Unlock()
	if seats.taken == nil {
		seats.taken = make(map[string]int)
	}
	name := t.Name()
	if t, ok := t.(TB); ok {
		t.Cleanup(func() { seats.Lock(); defer seats.Unlock(); delete(seats.taken, name) }) // for -count
	}
	seats.taken[name]++
	return fmt.Sprint(name, " ", seats.taken[name])
}

// try returns an error that matches errDied if p kills the scout or hangs it. A
// nil scout tries nothing.
func (s *scout) try(p program, listing bool) (steps []string, death error) {
	if s == nil || s.unavailable != nil {
		return nil, nil
	}
	if s.process == nil {
		if s.process, s.unavailable = startScout(s.test, s.seat); s.unavailable != nil {
			return nil, nil
		}
	}
	o := order{Opcodes: p.opcodes, Listing: listing, Limit: s.limit}
	for _, st := range p.steps {
		o.Steps = append(o.Steps, append([]byte{st.selector}, st.args...))
	}
	began := time.Now()
	last, err := s.process.run(o)
	if err == nil {
		s.slowest = max(s.slowest, time.Since(began))
		return nil, nil
	}
	output, status := s.process.stop()
	s.process = nil
	return last.Steps, autopsy(last, output, status, s.limit)
}

// hurry shortens the step limit until restore is called, so that a hang is quick
// to shrink. The limit stays well above the time of the slowest sequence so far.
func (s *scout) hurry() (restore func()) {
	limit := s.limit
	s.limit = min(limit, max(limit/40, 3*s.slowest))
	return func() { s.limit = limit }
}

// dismiss ends the scout. If none could be started, it returns the reason.
func (s *scout) dismiss() error {
	if s == nil {
		return nil
	}
	if s.process != nil {
		s.process.stop()
		s.process = nil
	}
	return s.unavailable
}

func startScout(test, seat string) (*scoutProcess, error) {
	p := &scoutProcess{finished: make(chan struct{})}
	if err := p.start(test, seat); err != nil {
		p.free()
		return nil, err
	}
	go func() {
		defer close(p.finished)
		_ = p.cmd.Wait() // ProcessState tells
		// A process that it started may still hold the pipe.
		_ = p.news.SetReadDeadline(time.Now().Add(time.Second))
	}()
	giveUp := time.AfterFunc(startLimit, p.kill)
	defer giveUp.Stop()
	if _, err := p.await(startLimit); err != nil {
		output, status := p.stop()
		return nil, fmt.Errorf("a second process did not come to this Machine (%s):\n%s", status, output)
	}
	return p, nil
}

func (p *scoutProcess) start(test, seat string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if p.dir, err = os.MkdirTemp("", "fuzz"); err != nil {
		return err
	}
	if p.output, err = os.OpenFile(filepath.Join(p.dir, "output"), os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600); err != nil {
		return err
	}
	var theirs [2]*os.File
	defer func() { _, _ = theirs[0].Close(), theirs[1].Close() }()
	if theirs[0], p.orders, err = os.Pipe(); err != nil {
		return err
	}
	if p.news, theirs[1], err = os.Pipe(); err != nil {
		return err
	}
	p.send, p.receive = gob.NewEncoder(p.orders), gob.NewDecoder(p.news)

	// The test's own flags are passed on, but not those that write profiles or choose tests.
	args := slices.DeleteFunc(slices.Clone(os.Args[1:]), func(arg string) bool {
		return strings.HasPrefix(arg, "-test.") && !strings.HasPrefix(arg, "-test.short")
	})
	p.cmd = exec.Command(self, append([]string{"-test.run=" + replay.Pattern(test)}, args...)...)
	p.cmd.Env = append(os.Environ(), scoutEnv+"="+seat, "TMPDIR="+p.dir, "GOTMPDIR="+p.dir, "GOTRACEBACK=all")
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr, p.cmd.ExtraFiles = startDir, p.output, p.output, theirs[:]
	return p.cmd.Start()
}

func (p *scoutProcess) run(o order) (progress, error) {
	if err := errors.Join(p.output.Truncate(0), p.send.Encode(o)); err != nil {
		return progress{}, err
	}
	return p.await(o.Limit)
}

// await returns the last news before the scout fell idle, died or hung. Its Hung
// field is set only in the last case.
func (p *scoutProcess) await(limit time.Duration) (last progress, err error) {
	for {
		var next progress
		if last.Hung == "" {
			err = p.receive.Decode(&next)
		} else if err = p.receiveLate(&next, limit); !errors.Is(err, errHung) {
			last.Hung = ""
		}
		if err != nil || next.Idle {
			return last, err
		}
		last = next
	}
}

// receiveLate waits for a step that is past its limit, in case the machine is
// only busy. If the step has hung, it kills the scout and returns errHung.
func (p *scoutProcess) receiveLate(next *progress, limit time.Duration) error {
	received := make(chan error)
	go func() { received <- p.receive.Decode(next) }()
	allowed := allowance.Start(func() int { return p.cmd.Process.Pid }, limit)
	for allowed.End = time.Now(); !allowed.IsSpent(); {
		select {
		case err := <-received:
			return err
		case <-time.After(allowance.Interval):
		}
	}
	p.kill()
	return errors.Join(errHung, <-received) // next is in use until then
}

func (p *scoutProcess) kill() { _ = p.cmd.Process.Kill() } // it may have ended

// stop gives the scout's test a moment for its cleanups.
func (p *scoutProcess) stop() (output, status string) {
	defer p.free()
	_ = p.orders.Close() // ends its loop
	defer time.AfterFunc(5*time.Second, p.kill).Stop()
	<-p.finished
	text, _ := os.ReadFile(p.output.Name()) // the status will have to do
	return string(text), p.cmd.ProcessState.String()
}

// free removes the scout's pipes and files. It ignores errors, since they hold
// nothing of value.
func (p *scoutProcess) free() {
	_, _, _, _ = p.orders.Close(), p.news.Close(), p.output.Close(), os.RemoveAll(p.dir)
}
