// Package fault marks the places where a test may make code fail.
//
// Such a place is a point. A wrapper puts one directly before each native call,
// and makes it return what the library returns on failure. An injected failure
// then takes the same path as a real one:
//
//	var openSite = fault.Declare("db_open", fault.Acquire)
//
//	func rawOpen(path string) (db uintptr, status int) {
//		if openSite.Point() != nil {
//			return 0xdeadbeef, statusNoMemory // C leaves junk there, too
//		}
//		...
//	}
//
// Package fuzz then fails each point in turn. It identifies a point by its name
// and by how many times that name has been reached before. So put no point in
// code that runs a varying number of times, such as a polling loop or a worker.
//
// Outside tests a point costs one atomic load.
package fault

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

var (
	// ErrInjected matches every error that a point returns.
	ErrInjected = errors.New("injected fault")

	// ErrArmed is returned by [Arm] while faults are armed already.
	ErrArmed = errors.New("fault: already armed: faults are process-wide, so tests that inject them cannot nest or use t.Parallel")
)

// A Kind says what the code at a point does, and so what its failure means.
type Kind uint8

const (
	// Call is work whose failure must reach the caller.
	Call Kind = iota
	// Acquire is a Call that makes something which must be released.
	Acquire
	// Release frees something. If a test makes it fail, it must still free, and then
	// report the failure.
	Release
	// Diagnostic looks up the text of an error. Its failure may be ignored.
	Diagnostic
)

func (k Kind) String() string {
	names := [...]string{Call: "call", Acquire: "acquire", Release: "release", Diagnostic: "diagnostic"}
	if int(k) >= len(names) {
		return fmt.Sprintf("Kind(%d)", k)
	}
	return names[k]
}

// A Site is a named place that can fail. Name it after the native function.
type Site struct {
	Name string
	Kind Kind
}

var declared struct {
	sync.Mutex
	sites []Site
}

// Declare returns a Site and lists it in [Declared], so that a test can tell
// which sites it never reached. Call it from a package-level declaration.
func Declare(name string, kind Kind) Site {
	s := Site{name, kind}
	declared.Lock()
	defer declared.Unlock()
	if !slices.Contains(declared.sites, s) {
		declared.sites = append(declared.sites, s)
	}
	return s
}

// Declared returns every site passed to [Declare].
func Declared() []Site {
	declared.Lock()
	defer declared.Unlock()
	return slices.Clone(declared.sites)
}

// Point returns an error that matches [ErrInjected] if a test has chosen this
// point to fail. The point is a [Call]; use a [Site] for the other kinds.
func Point(name string) error {
	return Site{name, Call}.Point()
}

// Point returns an error that matches [ErrInjected] if a test has chosen this
// pass through s to fail.
func (s Site) Point() error {
	if p := armed.Load(); p != nil {
		return p.ask(s)
	}
	return nil
}

var (
	armed atomic.Pointer[plan]

	// arming is held by whoever has armed faults; pause keeps WhileUnarmed out for
	// that long. With two locks, a second Arm is refused even while the first still
	// waits for pause.
	arming sync.Mutex
	pause  sync.RWMutex

	epochs uint64 // guarded by arming
)

type plan struct {
	epoch uint64
	mu    sync.Mutex
	fails func(Site) bool // nil once disarmed
}

func (p *plan) ask(s Site) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fails == nil || !p.fails(s) {
		return nil
	}
	return fmt.Errorf("%w at %s", ErrInjected, s.Name)
}

// Arm starts injecting faults. Until disarm is called, every point in the process
// calls fails, and fails if it returns true. Calls of fails never overlap. Most
// tests use package fuzz instead.
func Arm(fails func(Site) bool) (disarm func(), err error) {
	if !arming.TryLock() {
		return nil, ErrArmed
	}
	pause.Lock()
	epochs++
	p := &plan{epoch: epochs, fails: fails}
	armed.Store(p)
	return sync.OnceFunc(func() {
		armed.Store(nil)
		p.mu.Lock()
		p.fails = nil
		p.mu.Unlock()
		pause.Unlock()
		arming.Unlock()
	}), nil
}

// Armed reports whether a test is injecting faults.
func Armed() bool { return armed.Load() != nil }

// Epoch returns 0 unless faults are armed, and otherwise a number that is new
// for each run of a sweep or a sequence.
//
// A cache that saves native calls would make one run's points depend on the run
// before. Empty it whenever the epoch differs from the one it was filled in.
// Then every run starts alike, and the cache is still tested.
func Epoch() uint64 {
	if p := armed.Load(); p != nil {
		return p.epoch
	}
	return 0
}

// WhileUnarmed waits until no faults are armed, and keeps it so while f runs.
// Background work uses it so that its points do not change a test's count of
// them. Calls must not nest.
func WhileUnarmed(f func()) {
	pause.RLock()
	defer pause.RUnlock()
	f()
}
