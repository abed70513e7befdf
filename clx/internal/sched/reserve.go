package sched

import (
	"context"
	"errors"
	"sync"

	"github.com/safehandle/safehandle/internal/cl"
)

// A Reservation is a place in a lane for a command that the host must carry out
// in pieces. The commands behind it are held until it ends, so that none sees it
// half done.
type Reservation struct {
	turn, gate *Command
	active     sync.Mutex
}

// Reserve is Submit for a Reservation, whose Run must follow.
func (l *Lane) Reserve(after []*Command, uses []Use) (*Reservation, error) {
	r := &Reservation{gate: l.s.NewUserEvent()}
	r.active.Lock()
	begin := func(o cl.Order) error {
		l.reserved = &r.active
		return cl.Marker(o)
	}
	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	var err error
	if r.turn, err = l.add(&Work{Watcher: Caller, After: after}, uses, begin, func() Step { return begin }); err != nil {
		r.end(l)
		return nil, err
	}
	// This is held and keeps nothing, so it cannot fail.
	_, err = l.add(&Work{Watcher: Caller, After: []*Command{r.gate}, finishes: true}, nil, cl.Marker, keepMarker)
	l.held[len(l.held)-1].refs-- // nobody will ask after it
	return r, err
}

// Run calls f when the earlier commands have ended. f sends its pieces with Insert.
func (r *Reservation) Run(f func() error) error {
	err := errors.Join(r.turn.Wait(context.Background()), r.turn.Release())
	if err == nil {
		err = f()
	}
	_, sendErr := r.gate.Set(nil)
	l := r.turn.lane
	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	r.end(l)
	return errors.Join(err, sendErr)
}

func (r *Reservation) end(l *Lane) {
	if l.reserved == &r.active {
		l.reserved = nil
	}
	r.active.Unlock()
}

// awaitReservations returns, with the lock held again, when no reservation has begun and not ended.
func (l *Lane) awaitReservations() {
	for active := l.reserved; active != nil; active = l.reserved {
		l.s.mu.Unlock()
		active.Lock()
		l.s.mu.Lock()
		active.Unlock()
	}
}
