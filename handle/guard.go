package handle

import (
	"runtime"
	"slices"
	"sync"
	"weak"
)

// A guard is an object with a runtime cleanup, which starts the backstop. An
// Owned holds the only pointer to its guard, so both become unreachable together.
// Attaching a cleanup costs several times more than all the rest of Own and
// Close, so guards are pooled with their cleanups attached.
type guard struct {
	*watched
	cell    payload             // that of the watched state, or nil
	parents []owner             // kept alive for as long as the child is
	inline  [1]owner            // room for the usual one parent
	self    weak.Pointer[guard] // made on first need, since it is slow too
	field   **guard             // the Owned's pointer to this guard, if build made it
	spare   []payload           // renewed cells of other types, one of each
}

// watched is the argument of a guard's cleanup.
type watched struct {
	state *state // in the pool, a renewed state or nil
	owned bool   // false in the pool
}

var guards sync.Pool

func init() { guards.New = newGuard } // in the declaration, it would be a cycle

func newGuard() any {
	g := &guard{watched: new(watched)}
	g.parents = g.inline[:0]
	runtime.AddCleanup(g, func(w *watched) {
		if w.owned && !w.state.closed() {
			w.state.thread.backstop().add(w.state)
		}
	}, g.watched)
	return g
}

// takeGuard returns a guard from the pool. Either recycle or reuse must follow.
func takeGuard() *guard {
	g := guards.Get().(*guard)
	g.owned = true
	return g
}

// cellOf returns an open, empty cell, which g then watches. Go has no generic
// variables, so there cannot be a pool of cells for each type. Each guard keeps
// its unused cells instead.
func cellOf[T any](g *guard) (c *cell[T]) {
	if c, ok := g.cell.(*cell[T]); ok {
		return c
	}
	for i, p := range g.spare {
		if c, _ = p.(*cell[T]); c != nil {
			g.spare = slices.Delete(g.spare, i, i+1)
			break
		}
	}
	if c == nil {
		c = new(cell[T])
		c.payload, c.parents = c, c.inline[:0]
	}
	if g.cell != nil {
		g.spare = append(g.spare, g.cell)
	}
	g.cell, g.state = c, &c.state
	return c
}

func (g *guard) weak() weak.Pointer[guard] {
	if g.self == (weak.Pointer[guard]{}) {
		g.self = weak.Make(g)
	}
	return g.self
}

// recycle returns g to the pool, with its state if that can be used again.
func (g *guard) recycle(withState bool) {
	if !withState {
		g.cell, g.state = nil, nil
	}
	for i := range g.parents {
		g.parents[i] = nil
	}
	g.inline[0] = nil // a copy stays here if the slice has grown
	g.parents, g.field = g.parents[:0], nil
	g.reuse()
}

// takeBackGuard recycles the guard of a child that an ancestor's Close has
// released. The child's own Close will find it closed, and so will not touch the
// guard.
func (s *state) takeBackGuard() {
	if g := s.guard.Value(); g != nil {
		*g.field = nil
		g.recycle(false)
	}
}

// reuse returns g to the pool as it is.
func (g *guard) reuse() {
	g.owned = false
	guards.Put(g)
}

// A cell is a state together with its typed payload.
type cell[T any] struct {
	state
	value   T
	release func(T) error
}

func (c *cell[T]) free() error { return c.release(c.value) }

func (c *cell[T]) clear() {
	var zero T
	c.value, c.release = zero, nil
}
