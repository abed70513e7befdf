package handle

import (
	"runtime"
	"sync"
	"weak"
)

// A guard is what the collector watches on behalf of an Owned, which holds the
// only pointer to it. Attaching a cleanup costs several times more than all the
// rest of Own and Close, so guards are pooled with their cleanups attached.
type guard struct {
	watched *watched
	parents []Handle            // kept alive for as long as the child is
	self    weak.Pointer[guard] // made on first need, since it is slow too
	spare   []payload           // renewed cells, at most one of each type
}

// watched is the argument of a guard's cleanup. Its state is nil while the
// guard is in the pool.
type watched struct{ state *state }

var guards = sync.Pool{New: func() any {
	g := &guard{watched: new(watched)}
	runtime.AddCleanup(g, func(w *watched) {
		if w.state != nil && !w.state.closed() {
			backstop.add(w.state)
		}
	}, g.watched)
	return g
}}

func newGuard() *guard { return guards.Get().(*guard) }

func (g *guard) watch(s *state) { g.watched.state = s }

func (g *guard) weak() weak.Pointer[guard] {
	if g.self == (weak.Pointer[guard]{}) {
		g.self = weak.Make(g)
	}
	return g.self
}

func (g *guard) recycle() {
	g.watched.state = nil
	if len(g.parents) > 0 {
		clear(g.parents)
		g.parents = g.parents[:0]
	}
	guards.Put(g)
}

// A cell is a state together with its typed payload.
type cell[T any] struct {
	state
	value   T
	release func(T) error
}

func newCell[T any]() *cell[T] {
	c := new(cell[T])
	c.payload = c
	return c
}

func (c *cell[T]) free() error { return c.release(c.value) }

func (c *cell[T]) clear() {
	var zero T
	c.value, c.release = zero, nil
}

// keep stores a renewed cell for spareCell.
func (g *guard) keep(c payload) { g.spare = append(g.spare, c) }

// spareCell takes g's cell for T, or makes one. Go has no generic variables to
// hold a pool for each type, so the cells travel with the guards.
func spareCell[T any](g *guard) *cell[T] {
	for i, p := range g.spare {
		if c, ok := p.(*cell[T]); ok {
			last := len(g.spare) - 1
			g.spare[i], g.spare[last] = g.spare[last], nil
			g.spare = g.spare[:last]
			return c
		}
	}
	return newCell[T]()
}
