package clx

import (
	"errors"
	"slices"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/internal/cl"
)

// The pool keeps large buffers that have been closed. A solver that makes and
// closes temporaries would otherwise spend half its time on fresh pages.
const (
	minPooled    = 32 << 10  // a smaller buffer is quicker to make anew
	maxPool      = 512 << 20 // and at most a quarter of the budget
	maxPoolCount = 256       // so that a search is short
)

// keep puts b in the pool, if it can be reused. The caller holds the lock.
func (a *account) keep(b *block) (kept bool, err error) {
	limit := min(a.budget.Limit()/4, maxPool)
	if b.flags == 0 || b.exposed.Load() || int64(b.Size) > limit {
		return false, nil
	}
	if held, _ := b.Activity(); held { // there is no telling when such a command will run
		return false, nil
	}
	a.pool.add(b)
	excess := len(a.pool.list) - maxPoolCount
	return true, errors.Join(cl.SkipRelease(), a.evict(func(*block) bool {
		excess--
		return excess >= 0 || a.pool.bytes > limit
	}))
}

// evict releases the blocks in the pool that pick chooses, oldest first. The caller holds the lock.
func (a *account) evict(pick func(*block) bool) (err error) {
	a.pool.remove(func(b *block) bool {
		if !pick(b) {
			return false
		}
		if held, running := b.Activity(); held || running {
			a.lingering.add(b)
		} else {
			a.untrimmed += int64(b.Size)
		}
		err = errors.Join(err, b.raw.ReleaseQuietly())
		return true
	})
	return err
}

// reuse takes a buffer out of the pool, or returns nil.
//
// Commands may still be running on it, and the scheduler makes the new buffer's commands
// wait for them. With one queue, they would wait anyway. With several, that would hold up
// work that is meant to overlap, so then only an idle buffer is reused.
func (a *account) reuse(s *sched.Scheduler, bytes int, flags uintptr) (*block, error) {
	if flags == 0 {
		return nil, nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	oneQueue := s.Lanes() <= 2 // the user's, and the context's own
	for _, b := range slices.Backward(a.pool.list) {
		if b.owner != s || b.Size != bytes || b.flags != flags {
			continue
		}
		if _, running := b.Activity(); running && !oneQueue {
			continue
		}
		if err := cl.SkipCreateBuffer(); err != nil {
			return nil, err
		}
		a.pool.remove(func(other *block) bool { return other == b })
		return b, nil
	}
	return nil, nil
}
