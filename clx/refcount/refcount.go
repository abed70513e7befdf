// Package refcount reads the driver's own reference counts for the objects of
// package clx. It serves leak checks; most users want clfuzz.Ledger, which is
// built on it.
package refcount

import "github.com/safehandle/safehandle/clx/internal/cl"

// An Object names a context, a queue or a program.
type Object struct {
	Class string
	ID    uintptr
}

// Counts returns the reference count of every open context, queue and program,
// and of every context that has been closed since the first call but that
// something still refers to.
//
// That covers all other objects too: an event counts on its queue, a kernel on
// its program, and the rest on their context. A count may fall a moment after
// the commands that held it have ended.
func Counts() (map[Object]int, error) {
	references, err := cl.References()
	counts := make(map[Object]int, len(references))
	for o, n := range references {
		counts[Object{o.Class.Name, o.ID}] = n
	}
	return counts, err
}
