package handle

import "sync"

// A list is a set of states in order of arrival: a parent's children, a
// budget's holders, or the live handles. Its nodes live in the states, so
// joining and leaving allocate nothing.
type list struct {
	mu     sync.Mutex
	newest *node
}

type node struct {
	state        *state
	older, newer *node
}

// push and remove need l.mu.
func (l *list) push(n *node, s *state) {
	*n = node{state: s, older: l.newest}
	if n.older != nil {
		n.older.newer = n
	}
	l.newest = n
}

func (l *list) remove(n *node) {
	if n.older != nil {
		n.older.newer = n.newer
	}
	if n.newer != nil {
		n.newer.older = n.older
	} else {
		l.newest = n.older
	}
	*n = node{}
}

// each calls f, under the lock, on the states from newest to oldest. It links
// them first, so f may keep them.
func (l *list) each(f func(*state)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for n := l.newest; n != nil; n = n.older {
		n.state.word.Or(linkedBit)
		f(n.state)
	}
}
