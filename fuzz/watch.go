package fuzz

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/safehandle/safehandle/handle"
)

// A watch is one running leak check. It notes what is held at its start, and
// receives package handle's reports until stop.
type watch struct {
	since        uint64 // handles with higher IDs are the watched ones
	allowCascade bool
	ledgers      []func() error
	cascaded     func() []handle.Leak
	stop         func()

	mu      sync.Mutex
	reports []handle.Leak
	judged  map[uint64]bool // IDs of cascaded handles that an inner trial has answered for
}

// running lists the watches that have not stopped, oldest first. They nest, as when
// a test under NoLeaks has a subtest or a sweep. Only the newest hears the reporter.
var running struct {
	sync.Mutex
	watches []*watch
}

// watchOver returns the newest watch that began before handle id was made, or nil.
func watchOver(id uint64) *watch {
	running.Lock()
	defer running.Unlock()
	for _, w := range slices.Backward(running.watches) {
		if id > w.since {
			return w
		}
	}
	return nil
}

// excuses says which reports a run caused on purpose, and so are no leaks.
type excuses struct {
	forgottenUpTo uint64 // handles up to this ID may have been forgotten on purpose
	releaseErrors bool
}

// A tracker is handle.TrackOrigins, or handle.TrackLive where nobody will read the stacks.
type tracker func() (restore func())

func startWatch(c *config, track tracker) *watch {
	w := &watch{allowCascade: c.allowCascade, judged: make(map[uint64]bool)}
	for _, l := range c.ledgers {
		w.ledgers = append(w.ledgers, l())
	}
	w.since, w.cascaded = newestHandle(), handle.TrackCascades()
	untrack, unhear := track(), handle.OnLeak(w.hear)
	w.stop = func() {
		unhear()
		untrack()
		w.cascaded()
		running.Lock()
		defer running.Unlock()
		running.watches = slices.DeleteFunc(running.watches, func(other *watch) bool { return other == w })
	}
	running.Lock()
	defer running.Unlock()
	running.watches = append(running.watches, w)
	return w
}

// answerForCascades keeps the other watches from judging the children that were
// closed by their parents under w. A Machine forgets some of those on purpose.
func (w *watch) answerForCascades() {
	cascaded := w.cascaded()
	running.Lock()
	defer running.Unlock()
	for _, outer := range running.watches {
		outer.mu.Lock()
		for _, l := range cascaded {
			outer.judged[l.ID] = l.ID > w.since
		}
		outer.mu.Unlock()
	}
}

// newestHandle returns the highest ID among the live handles, or 0.
func newestHandle() uint64 {
	if live := handle.Live(); len(live) > 0 {
		return live[len(live)-1].ID
	}
	return 0
}

// nextHandle returns an ID above those of all handles so far, released or not.
// A watch must be running.
func nextHandle() uint64 {
	probe := handle.Own(0, func(int) error { return nil })
	defer probe.Close()
	return newestHandle()
}

func (w *watch) hear(l handle.Leak) {
	if l.Forgotten && l.ID <= w.since {
		if w = watchOver(l.ID); w == nil {
			slog.Warn("safehandle: leaked before this check began", "leak", l.String())
			return
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reports = append(w.reports, l)
}

func (w *watch) heard() []handle.Leak {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.reports)
}

func (w *watch) unjudgedCascades() []handle.Leak {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(w.cascaded(), func(l handle.Leak) bool { return w.judged[l.ID] })
}

// releaseErrors counts the release errors that went to the reporter.
func (w *watch) releaseErrors() (n int) {
	for _, l := range w.heard() {
		if l.Err != nil {
			n++
		}
	}
	return n
}

func (w *watch) live() []handle.Leak {
	return slices.DeleteFunc(handle.Live(), func(l handle.Leak) bool { return l.ID <= w.since })
}

// settled returns the live handles, after giving other goroutines time to end
// their borrows of closed ones.
func (w *watch) settled() []handle.Leak {
	for pause := 50 * time.Microsecond; ; pause *= 2 {
		live := w.live()
		if pause > time.Second || !slices.ContainsFunc(live, func(l handle.Leak) bool { return l.Closed }) {
			return live
		}
		time.Sleep(pause)
	}
}

// check returns a *leakError, or nil.
func (w *watch) check(excused excuses) error {
	e := new(leakError)
	add := func(l handle.Leak) {
		what := strings.TrimSuffix(l.String(), "\n"+l.Origin.String()) // the finding prints the stack
		e.leaks = append(e.leaks, &Finding{What: "leak: " + what, Stack: l.Origin})
	}
	for _, l := range w.settled() {
		add(l)
	}
	for _, l := range append(w.heard(), w.unjudgedCascades()...) {
		// Whether the collector or its parent gets to a child first is luck. If
		// the parent leaked, that is reported.
		leftToParent := w.allowCascade && (l.Cascaded || l.Parent > w.since)
		leaked := (l.Forgotten || l.Cascaded) && l.ID > max(w.since, excused.forgottenUpTo) && !leftToParent
		if leaked || l.Err != nil && (!excused.releaseErrors || errors.Is(l.Err, handle.ErrPanicked)) {
			add(l)
		}
	}
	for _, check := range w.ledgers {
		switch err := check(); {
		case err == nil:
		case errors.Is(err, ErrBlind), len(findings(err)) > 0:
			e.leaks = append(e.leaks, unjoin(err)...)
		default:
			e.leaks = append(e.leaks, fmt.Errorf("native ledger is not back at its start: %w", err))
		}
	}
	if len(e.leaks) == 0 {
		return nil
	}
	return e
}
