package fuzz

import (
	"errors"
	"fmt"
	"sync"
)

// A Ledger is an [Option] that asks a native library what it holds, and so
// sees the leaks that never had a handle. It is called before the code under
// test. Its check is called once afterwards, and returns an error unless the
// library is back where it started: a [Finding] for each leak, if it knows
// their stacks. No fault is injected in either.
type Ledger func() (check func() error)

func (l Ledger) apply(c *config) { c.ledgers = append(c.ledgers, l) }

// Counter returns a Ledger that requires count to return to its first value.
func Counter(name string, count func() int) Ledger {
	return func() func() error {
		before := count()
		return func() error {
			if after := count(); after != before {
				return fmt.Errorf("%s went from %d to %d", name, before, after)
			}
			return nil
		}
	}
}

// ErrBlind matches the error of a ledger that cannot see what it should.
var ErrBlind = errors.New("the ledger cannot see")

// A Plant is a leak made on purpose, to learn whether a ledger sees it.
type Plant struct {
	What string // such as "OpenCL buffer"

	// Leak makes one such thing behind the wrapper's back, and undo frees it.
	Leak func() (undo func() error, err error)
}

// Prove returns an error that matches [ErrBlind] unless l sees each plant come
// and go.
func (l Ledger) Prove(plants ...Plant) error {
	for _, p := range plants {
		whileLeaked, afterwards := l(), l()
		undo, err := p.Leak()
		seen := whileLeaked() != nil
		if err == nil {
			err = undo()
		}
		if err = errors.Join(err, afterwards()); err != nil {
			return fmt.Errorf("%w: its trial with a leaked %s failed: %w", ErrBlind, p.What, err)
		}
		if !seen {
			return fmt.Errorf("%w a leaked %s, so it would pass wrongly", ErrBlind, p.What)
		}
	}
	return nil
}

// Proven returns a ledger that calls [Ledger.Prove] once, when it is first used.
// If that fails, so does every check.
func (l Ledger) Proven(plants ...Plant) Ledger {
	proof := sync.OnceValue(func() error { return l.Prove(plants...) })
	return func() func() error {
		if err := proof(); err != nil {
			return func() error { return err }
		}
		return l()
	}
}
