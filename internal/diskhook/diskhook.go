// Package diskhook lets fuzz/hdf5fuzz watch what hdf5x does to the disk, so
// that it can work out what a crash would leave, or play a disk that is full.
package diskhook

import (
	"errors"
	"os"
	"sync/atomic"
)

// A Kind is what an operation does.
type Kind string

// The kinds of operation.
const (
	Create     Kind = "create"
	Write      Kind = "write"
	Truncate   Kind = "truncate"
	Reserve    Kind = "reserve"
	Sync       Kind = "sync"
	Rename     Kind = "rename"
	SyncFolder Kind = "sync folder"
	Remove     Kind = "remove"
)

// An Op is an operation that is about to happen.
type Op struct {
	Kind Kind
	Path string   // for a Rename, the new one
	File *os.File // for a Write, a Truncate or a Sync
	End  int64    // of the bytes of a Write
}

// ErrDone is how a hook says that it has played a sync itself.
var ErrDone = errors.New("done by the hook")

var hook atomic.Pointer[func(Op) error]

// Set has f called before each operation, until unset is. If f returns an
// error, the operation fails with it.
func Set(f func(Op) error) (unset func(), err error) {
	if !hook.CompareAndSwap(nil, &f) {
		return nil, errors.New("the disk is being watched already: crash sweeps cannot nest or run in parallel")
	}
	return func() { hook.CompareAndSwap(&f, nil) }, nil
}

// Before announces op. It costs one atomic load when no hook is set.
func Before(op Op) error {
	if f := hook.Load(); f != nil {
		return (*f)(op)
	}
	return nil
}
