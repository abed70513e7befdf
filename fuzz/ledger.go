package fuzz

import (
	"errors"
	"fmt"
	"sync"
)

// A Ledger is an [Option] that asks a native library what it holds, and so sees
// the leaks that never had a handle.
//
// The Ledger is called before the code under test, and the check that it returns
// is called once afterwards. check returns an error if the library then holds
// something else. If it knows where the leaks were made, it returns a [Finding]
// for each. No fault is injected during either call.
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

// ErrBlind matches the error of a ledger that would not notice a leak.
var ErrBlind = errors.New("the ledger cannot see")

// A Plant is a leak made on purpose, to learn whether a ledger sees it.
type Plant struct {
	What string // such as "OpenCL buffer"

	// Leak makes one such thing without using the wrapper, and undo frees it.
	Leak func() (undo func() error, err error)
}

// Prove leaks each plant and then frees it. It returns an error that matches
// [ErrBlind] unless l reports the leak, and reports nothing once it is freed.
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
