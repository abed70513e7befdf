package handle

import (
	"context"
	"slices"
	"time"
)

// A waiter is one call of wait.
type waiter struct {
	done   chan struct{}
	bubble string // if set, only a goroutine of that bubble may close done
}

// wake needs the lock of s.children.
func (s *state) wake() {
	for _, w := range s.waiters {
		if w.bubble == "" || w.bubble == bubbleID() {
			close(w.done)
		}
	}
}

func (s *state) isReleased() bool {
	s.children.mu.Lock()
	defer s.children.mu.Unlock()
	return s.released
}

// wait returns the errors of a linked state once it is released.
func (s *state) wait(ctx context.Context) error {
	if s.isReleased() {
		return join(s.errs)
	}
	w := waiter{make(chan struct{}), bubbleID()}
	s.children.mu.Lock()
	s.waiters = append(s.waiters, w)
	s.children.mu.Unlock()
	defer func() {
		s.children.mu.Lock()
		defer s.children.mu.Unlock()
		s.waiters = slices.DeleteFunc(s.waiters, func(other waiter) bool { return other == w })
	}()

	for pause := time.Microsecond; !s.isReleased(); pause = min(2*pause, time.Second) {
		var lookAgain <-chan time.Time
		if w.bubble != "" {
			lookAgain = time.After(pause) // a release outside the bubble cannot wake us
		}
		select {
		case <-w.done:
		case <-lookAgain:
		case j := <-releasesHere():
			j.run() // the release may need the very thread that waits for it
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return join(s.errs)
}
