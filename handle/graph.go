package handle

import "slices"

// An edge joins a child to one of its parents, and stands for one reference on
// that parent. It lives in the child, and is threaded on the parent's list.
type edge struct {
	node
	parent *state
}

func (e *edge) link(child *state) {
	l := &e.parent.children
	l.mu.Lock()
	l.push(&e.node, child)
	l.mu.Unlock()
}

func (e *edge) unlink() {
	l := &e.parent.children
	l.mu.Lock()
	l.remove(&e.node)
	l.mu.Unlock()
}

// closeTree closes the descendants of root, which the caller has just closed
// with acquire. It returns root and all that it closed, each with one reference
// held, as a stack that pops children before parents and newer siblings first.
// No user code runs here, so the whole tree refuses borrows before the first
// release starts.
func closeTree(root *state, forgotten bool) (refs []*state) {
	type visit struct {
		*state
		leaving bool
	}
	todo := append(make([]visit, 0, 8), visit{state: root})
	for len(todo) > 0 {
		v := pop(&todo)
		if v.leaving {
			refs = append(refs, v.state)
			continue
		}
		if v.state != root {
			if !v.acquire(v.gen(), closedBit) {
				continue // whoever closed it sees to its children
			}
			if v.closer = root; !forgotten {
				v.noteCascade()
			}
		}
		v.forgotten = forgotten
		todo = append(todo, visit{v.state, true})

		first := len(todo)
		v.children.each(func(child *state) { todo = append(todo, visit{state: child}) })
		slices.Reverse(todo[first:])
	}
	slices.Reverse(refs)
	return refs
}

func pop[E any](stack *[]E) E {
	last := len(*stack) - 1
	e := (*stack)[last]
	*stack = (*stack)[:last]
	return e
}
