package clx

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/internal/cl"
)

// Map lends the buffer's elements to f as a slice, after the queue's earlier
// commands. The slice must not outlive f, nor be written to if access is
// [ReadOnly]. What f wrote is there for every queue when Map returns.
//
// Map also waits for the commands that other queues are running on the buffer.
// While f runs, a command on any part of the buffer, its parent or its sub-buffers
// gets [ErrMapped], unless f and the command both only read. That includes a
// command whose user event completes meanwhile; it is dropped. Another Map gets
// ErrMapped only if the two ranges overlap and one of them may be written.
//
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
	u, err := b.use(offset, n, access.mode())
	if err != nil {
		return err
	}
	if n == 0 {
		if _, err = q.mark(blocking, u); err == nil {
			q.ctx.callback(func() { f(nil) })
		}
		return err
	}
	// The borrow outlasts the mapping: drivers mishandle the release of a mapped buffer.
	return q.ctx.borrowAll(q, []use{u}, func() (err error) {
		m, raw, span := new(mapping), b.raw, u.span
		defer func() {
			err = errors.Join(err, mappings.remove(m), unmap(q.lane, raw, m.memory))
			q.ctx.sched.Unmapped(&span)
		}()
		_, err = q.submit(blocking, sched.Work{Name: "map buffer", Bytes: span.Size, Maps: &span}, []use{u}, func(o cl.Order) (err error) {
			m.memory, err = cl.Map(o, raw, mapFlags[access], span.Start-b.base, span.Size)
			return err
		})
		if err == nil {
			mappings.add(m)
			q.ctx.callback(func() { f(m.memory) })
		}
		return err
	})
}

// unmap ends a mapping, if there is one, and waits until every queue can see what was written to it.
func unmap(lane *sched.Lane, buffer cl.Object, mapped []byte) error {
	if mapped == nil {
		return nil
	}
	w := sched.Work{Name: "unmap buffer", Bytes: len(mapped), Watcher: sched.Caller}
	if err := await(lane.Insert(&w, nil, func(o cl.Order) error { return cl.Unmap(o, buffer, mapped) })); err != nil {
		return errors.Join(err, lane.Drain()) // it may have been enqueued
	}
	return nil
}

// A mapping is memory that is lent to a callback.
type mapping struct {
	memory    []byte
	transfers []*sched.Command // asynchronous commands that were given some of it
}

// mappings lists those of all contexts, since any can be given a mapped slice.
var mappings mappingList

type mappingList struct {
	mu    sync.Mutex
	list  []*mapping
	count atomic.Int32 // len(list), so that commands need no lock when it is 0
}

func (l *mappingList) add(m *mapping) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.list = append(l.list, m)
	l.count.Add(1)
}

var errUnmapped = errors.New("the transfer's mapped memory went away before its wait list completed")

// remove returns when no command can touch m's memory any more.
func (l *mappingList) remove(m *mapping) (errs error) {
	l.mu.Lock()
	l.list = slices.DeleteFunc(l.list, func(n *mapping) bool { return n == m })
	l.count.Store(int32(len(l.list)))
	l.mu.Unlock()
	for _, c := range m.transfers {
		_, err := c.Set(errUnmapped)
		errs = errors.Join(errs, err)
		c.Await()
	}
	return errs
}

// each calls f, under the lock, for the mappings that lent any part of host.
func (l *mappingList) each(host []byte, f func(*mapping)) {
	if len(host) == 0 || l.count.Load() == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	start := cl.Address(host)
	for _, m := range l.list {
		if from := cl.Address(m.memory); from < start+uintptr(len(host)) && start < from+uintptr(len(m.memory)) {
			f(m)
		}
	}
}

// contain reports whether host is mapped memory.
func (l *mappingList) contain(host []byte) (found bool) {
	l.each(host, func(*mapping) { found = true })
	return found
}

// noteTransfer makes a mapping outlast c, if c uses its memory.
func (l *mappingList) noteTransfer(c *sched.Command, host []byte) {
	l.each(host, func(m *mapping) { m.transfers = append(m.transfers, c) })
}
