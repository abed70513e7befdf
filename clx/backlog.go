package clx

import (
	"sync/atomic"

	"github.com/safehandle/safehandle/clx/internal/cl"
)

const (
	commandBytes = 1 << 10 // about what a driver keeps for an enqueued command
	maxBacklog   = 32 << 20
	maxHostCost  = maxBacklog / 256 // so that a pipeline of large transfers is not held up
)

// A backlog estimates the memory that a queue's commands take up until they have
// run. PoCL accepts any number, so a caller that never waits is made to now and then.
//
// Each command has a position, which is the cost of all up to and including it.
type backlog struct {
	issued atomic.Int64 // the position of the newest command
	ended  atomic.Int64 // and of one that is known to have ended
}

// admit returns the position of a command that has the given number of steps and
// bytes of host memory. If too much is ahead of it, it first waits for the queue.
func (b *backlog) admit(queue cl.Object, steps, host int) (position int64, err error) {
	cost := int64(steps*commandBytes + min(host, maxHostCost))
	position = b.issued.Add(cost)
	if ahead := position - cost; ahead-b.ended.Load() >= maxBacklog {
		err = cl.Drain(queue)
		b.pass(ahead)
	}
	return position, err
}

// pass notes that the commands up to position have ended. If it loses a race,
// the worst result is one wait too many.
func (b *backlog) pass(position int64) {
	if position > b.ended.Load() {
		b.ended.Store(position)
	}
}

// clear notes that the caller is waiting for all commands.
func (b *backlog) clear() { b.pass(b.issued.Load()) }
