package clx

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/safehandle/safehandle/clx/internal/cl"
)

// Map lends the buffer's elements to f as a slice, after the queue's earlier
// commands. The slice must not outlive f, nor be written to if access is
// [ReadOnly]. What f wrote is there for every queue when Map returns.
//
// Meanwhile, any command or mapping that would race with f gets [ErrMapped].
// Map returns f's error as it is.
func (b *Buffer[T]) Map(q *Queue, access Access, f func([]T) error) error {
	return b.MapAt(q, 0, b.Len(), access, f)
}

// MapAt is Map for n elements from offset.
func (b *Buffer[T]) MapAt(q *Queue, offset, n int, access Access, f func([]T) error) error {
	var result error
	err := b.core().mapRange(orZero(q), offset, n, access, func(mapped []byte) { result = f(cl.Elements[T](mapped)) })
	if err == nil {
		return result
	}
	return errors.Join(result, wrap("map", "buffer", err))
}

func (b *buffer) mapRange(q *Queue, offset, n int, access Access, f func([]byte)) error {
	if err := access.check(); err != nil {
		return err
	}
	u, err := b.use(offset, n, access != ReadOnly)
	if err != nil {
		return err
	}
	// The borrow outlasts the mapping: drivers mishandle the release of a mapped buffer.
	return q.ctx.borrowAll(q, []use{u}, func() (err error) {
		if err := q.awaitTurn(); err != nil {
			return err
		}
		defer q.ctx.sched.reap(q.lane)
		m := &mapping{span: u.span}
		if !mappings.add(m) {
			return ErrMapped
		}
		defer mappings.remove(m)
		var mapped []byte
		if n > 0 {
			if mapped, err = cl.Map(q.raw, b.raw, mapFlags[access], offset*b.elem.size, m.span.size); err != nil {
				return err
			}
			defer func() { err = errors.Join(mappings.endTransfers(m), cl.Unmap(q.raw, b.raw, mapped)) }()
			mappings.locate(m, mapped)
		}
		q.ctx.callback(func() { f(mapped) })
		return nil
	})
}

// A span is a run of bytes in a buffer's store, or in host memory if store is 0.
type span struct {
	store       uintptr
	start, size int
	write       bool
}

func hostSpan(b []byte) span { return span{start: int(cl.Address(b)), size: len(b)} }

func (s span) overlaps(t span) bool {
	return s.store == t.store && max(s.start, t.start) < min(s.start+s.size, t.start+t.size)
}

// A mapping is a range of a buffer that is lent to a callback.
type mapping struct {
	span      span
	host      span
	transfers []*task // asynchronous commands that were given the mapped slice
}

// mappings lists those of all contexts, since any can be given a mapped slice.
var mappings mappingList

type mappingList struct {
	mu    sync.Mutex
	list  []*mapping
	count atomic.Int32 // len(list), so that commands need no lock when it is 0
}

func (l *mappingList) any() bool { return l.count.Load() != 0 }

// conflict reports whether using s would race with a mapping.
func (l *mappingList) conflict(s span) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.conflictLocked(s)
}

func (l *mappingList) conflictLocked(s span) bool {
	return slices.ContainsFunc(l.list, func(m *mapping) bool { return m.span.overlaps(s) && (s.write || m.span.write) })
}

func (l *mappingList) add(m *mapping) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conflictLocked(m.span) {
		return false
	}
	l.list = append(l.list, m)
	l.count.Add(1)
	return true
}

func (l *mappingList) locate(m *mapping, mapped []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	m.host = hostSpan(mapped)
}

func (l *mappingList) remove(m *mapping) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.list = slices.DeleteFunc(l.list, func(n *mapping) bool { return n == m })
	l.count.Add(-1)
}

// each calls f, under the lock, for the mappings that lent any part of host.
func (l *mappingList) each(host []byte, f func(*mapping)) {
	if len(host) == 0 || !l.any() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range l.list {
		if m.host.overlaps(hostSpan(host)) {
			f(m)
		}
	}
}

// contain reports whether host is mapped memory.
func (l *mappingList) contain(host []byte) (found bool) {
	l.each(host, func(*mapping) { found = true })
	return found
}

// noteTransfer makes a mapping outlast t, if t uses its memory.
func (l *mappingList) noteTransfer(t *task) {
	l.each(t.host, func(m *mapping) { m.transfers = append(m.transfers, t) })
}

var errUnmapped = errors.New("the transfer's mapped memory went away before its wait list completed")

// endTransfers returns when no command can touch m's memory any more.
func (l *mappingList) endTransfers(m *mapping) (errs error) {
	l.mu.Lock()
	transfers := m.transfers
	m.transfers = nil
	l.mu.Unlock()
	var drained *scheduler
	for _, t := range transfers {
		_, err := t.sched.set(t, errUnmapped)
		errs = errors.Join(errs, err)
	}
	for _, t := range transfers {
		if t.sched != drained {
			errs, drained = errors.Join(errs, t.sched.drain()), t.sched
		}
	}
	return errs
}
