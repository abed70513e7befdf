package sched

import (
	"errors"
	"fmt"
	"slices"

	"github.com/safehandle/safehandle/internal/cl"
)

// ErrMapped means that a command would race with a mapping.
var ErrMapped = errors.New("memory is mapped")

// A Memory is the scheduler's state for an image, or for a buffer and its sub-buffers.
//
// A command may be dropped only because it was queued behind another. Its goroutine
// knows nothing of the cause, and another goroutine's Finish may get the error. So the
// memory remembers which bytes were never written, and the next command that would
// read them fails.
type Memory struct {
	Store cl.Object // the whole buffer, or the image
	Size  int

	s      *Scheduler
	held   int     // how many held commands use it
	users  []place // the last command of each lane that has used it
	losses []loss
	blank  *Blanking // it is yet to be given its first contents
	filled place     // the command that gave it those, which all lanes must follow
}

// NewMemory returns the state for store, which other lanes may use at once.
func (s *Scheduler) NewMemory(store cl.Object, size int) *Memory {
	return &Memory{Store: store, Size: size, s: s}
}

// A Mode says what a command does with memory.
type Mode uint8

const (
	Reads    Mode = iota
	Updates       // it may read and write any part
	Replaces      // it writes every byte, and reads none
)

// A Span is a run of bytes that a command touches.
type Span struct {
	Memory      *Memory
	Start, Size int
	Mode        Mode
}

// Overlaps reports whether two spans of memory share a byte. It goes by the
// driver's names, since one buffer may have been adopted twice.
func (s Span) Overlaps(t Span) bool {
	return s.Memory.Store == t.Memory.Store && max(s.Start, t.Start) < min(s.Start+s.Size, t.Start+t.Size)
}

func (s Span) replaces(start, size int) bool {
	return s.Mode == Replaces && s.Start <= start && start+size <= s.Start+s.Size
}

// A Use is a command's need for an object. The Span is zero unless that is memory.
type Use struct {
	Object cl.Object
	Span
}

// A place is a point in a lane's commands.
type place struct {
	lane     *Lane
	position int64
	mark     *Command // one that ends no earlier, if that is known
}

func (p *place) passed() bool { return p.lane == nil || p.lane.ended >= p.position }

// command returns one that ends when p has been passed, or nil if it has been.
func (p *place) command() (_ *Command, err error) {
	if p.lane.reap(); p.passed() {
		return nil, nil
	}
	if p.mark == nil {
		if p.mark = p.lane.newest(); p.mark == nil || p.mark.position < p.position {
			p.mark, err = p.lane.mark()
		}
	}
	return p.mark, err
}

// follow extends a wait list, if need be, so that a command on l comes after p.
func (l *Lane) follow(p *place, after []*Command) ([]*Command, error) {
	if p.lane == l || p.passed() {
		return after, nil
	}
	c, err := p.command()
	if c != nil {
		after = append(after, c)
	}
	return after, err
}

// A Blanking is the command that makes a Memory zero.
type Blanking struct {
	Work Work
	Step Step
}

// Blank makes m the memory of a new buffer or image, which must read as zero. The zeros
// are written just before the first command that uses m, and not at all if that command
// overwrites all of m. So making a buffer never waits for the device.
func (m *Memory) Blank(b *Blanking) {
	m.s.mu.Lock()
	defer m.s.mu.Unlock()
	m.blank, m.losses = b, nil
}

// Activity reports whether held commands use m, and whether sent ones still may.
func (m *Memory) Activity() (held, running bool) {
	m.s.mu.Lock()
	defer m.s.mu.Unlock()
	for i := range m.users {
		if p := &m.users[i]; !p.passed() {
			p.lane.reap()
			running = running || !p.passed()
		}
	}
	return m.held > 0, running
}

// Settle returns when m has its first contents, so that code outside the scheduler
// can use it. If nothing has used m yet, l writes the zeros.
func (m *Memory) Settle(l *Lane) error {
	m.s.mu.Lock()
	_, err := l.prepare([]Use{{Span: Span{Memory: m}}}, false, nil)
	var c *Command
	if err == nil && !m.filled.passed() {
		c, err = m.filled.command()
	}
	m.s.mu.Unlock()
	if c == nil {
		return err
	}
	c.Await()
	return c.err
}

// prepare makes memory ready for a command on l, and adds to its wait list.
func (l *Lane) prepare(uses []Use, maps bool, after []*Command) (_ []*Command, err error) {
	for i := range uses {
		m := uses[i].Memory
		if m == nil || !maps && m.blank == nil && m.filled.passed() {
			continue
		}
		// A mapping waits for all other use of the memory. So does a new buffer
		// whose memory came from the pool, since the old one's commands may be running.
		if maps || m.blank != nil {
			for i := range m.users {
				if after, err = l.follow(&m.users[i], after); err != nil {
					return nil, err
				}
			}
		}
		if m.blank != nil && !uses[i].replaces(0, m.Size) {
			w := m.blank.Work
			w.After = after
			c := l.newCommand(&w)
			if err := l.send(c, &w, []Use{{m.Store, Span{m, 0, m.Size, Replaces}}}, m.blank.Step); err != nil {
				return nil, err
			}
			m.filled.mark = c
		}
		if after, err = l.follow(&m.filled, after); err != nil {
			return nil, err
		}
	}
	return after, nil
}

// noteUses records the memory that a command used. whole is false if sending it failed half way.
func (l *Lane) noteUses(uses []Use, whole bool) {
	here := place{lane: l, position: l.sent}
	for i := range uses {
		u := &uses[i]
		m := u.Memory
		if m == nil {
			continue
		}
		if len(m.users) == 1 && m.users[0].lane == l {
			m.users[0].position, m.users[0].mark = l.sent, nil
		} else {
			m.users = append(slices.DeleteFunc(m.users, func(p place) bool { return p.lane == l || p.passed() }), here)
		}
		if whole && m.blank != nil {
			m.blank, m.filled = nil, here
		}
	}
}

func countHeld(uses []Use, change int) {
	for _, u := range uses {
		if u.Memory != nil {
			u.Memory.held += change
		}
	}
}

// A loss is a span that a dropped command was to write.
type loss struct {
	Span
	cause error
}

func noteLosses(uses []Use, cause error) {
	for _, u := range uses {
		if m := u.Memory; m != nil && u.Mode != Reads {
			m.losses = append(m.losses, loss{u.Span, cause})
		}
	}
}

// takeLosses reports, once, the losses in what a command would read.
func takeLosses(uses []Use) (err error) {
	for i := range uses {
		u := &uses[i]
		if m := u.Memory; m != nil && m.losses != nil && u.Mode != Replaces {
			m.losses = slices.DeleteFunc(m.losses, func(lost loss) bool {
				if lost.Overlaps(u.Span) {
					err = fmt.Errorf("a command that was to write this memory never ran: %w", lost.cause)
				}
				return lost.Overlaps(u.Span)
			})
		}
	}
	return err
}

// forgetLosses clears the losses that a command has just overwritten. It is not called
// for a command that was held, which may have been submitted before the dropped one.
func forgetLosses(uses []Use) {
	for i := range uses {
		if u := &uses[i]; u.Mode == Replaces && u.Memory.losses != nil {
			u.Memory.losses = slices.DeleteFunc(u.Memory.losses, func(lost loss) bool { return u.replaces(lost.Start, lost.Size) })
		}
	}
}

// checkMappings refuses what the specification leaves undefined. While any part of
// a buffer is mapped, no command may write to any other part, nor read one if the
// mapping writes. Only two mappings may lie side by side.
func (s *Scheduler) checkMappings(uses []Use, maps *Span) error {
	for _, mapped := range s.mappings {
		for _, u := range uses {
			if u.Size > 0 && u.Memory.Store == mapped.Memory.Store && (u.Mode != Reads || mapped.Mode != Reads) &&
				(maps == nil || u.Overlaps(*mapped)) {
				return ErrMapped
			}
		}
	}
	return nil
}

// Unmapped says that the mapping of some Work is over, or never began.
func (s *Scheduler) Unmapped(maps *Span) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mappings = slices.DeleteFunc(s.mappings, func(m *Span) bool { return m == maps })
}
