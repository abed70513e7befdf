package tree

import (
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"

	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A Backend is an open store.
type Backend interface {
	store.File
	Identity() store.FileID
	Close() error
}

// A File is the one that the user opened, or one that it has led to.
type File struct {
	Backend
	*Rules
	Name string // for errors
	Path string // absolute; empty if it is not on disk

	linked bool         // it closes with its last object
	users  atomic.Int32 // which this counts
	index  atomic.Pointer[index]
}

// Rules are shared by the file that the user opened, and all that it leads to.
type Rules struct {
	MaxRead store.Limit
	Reach   Reach
	Top     string // the Path of the file that the user opened

	// OpenOther opens a file for reading.
	OpenOther func(path string, limit store.Limit) (Backend, error)
}

// Keep refuses to let a search of the tree hold more bytes than MaxRead. As for
// other metadata, store.Ordinary is always allowed.
func (r *Rules) Keep(bytes int) error {
	if bytes <= store.Ordinary {
		return nil
	}
	return r.MaxRead.Check(bytes, 1)
}

// ListBytes returns about how much memory a list of links takes.
func ListBytes(links []store.Link) (bytes int) {
	for i := range links {
		bytes += 80 + len(links[i].Name) + len(links[i].Target) + len(links[i].File)
	}
	return bytes
}

// Locate records where the file that the user is opening is.
func (f *File) Locate(path string) (err error) {
	if path == "" {
		return syscall.ENOENT
	}
	if err = store.CheckNames(path); err == nil {
		f.Path, err = absolute(path)
	}
	f.Top = f.Path
	return err
}

// Root opens the root group.
func (f *File) Root() (Node, error) { return f.Node(f.Backend.Root()) }

// Object opens the object at an address.
func (f *File) Object(at store.Address) (Node, error) { return f.Node(f.Backend.Object(at)) }

// Node takes over an object of f, or passes on the failure to open it.
func (f *File) Node(o store.Object, err error) (Node, error) {
	if err != nil {
		return Node{}, err
	}
	if f.linked {
		f.users.Add(1)
	}
	return Node{o, f}, nil
}

func (f *File) release() error {
	if f.linked && f.users.Add(-1) == 0 {
		return f.Close()
	}
	return nil
}

// openOther opens the root group of a file that f names.
func (f *File) openOther(name string, prefix prefixVariable) (Node, error) {
	path, err := f.locate(name, prefix)
	if err != nil {
		return Node{}, err
	}
	backend, err := f.OpenOther(path, f.MaxRead)
	if err != nil {
		return Node{}, fmt.Errorf("%s: %w", path, err)
	}
	root, err := (&File{Backend: backend, Rules: f.Rules, Name: path, Path: path, linked: true}).Root()
	if err != nil {
		return Node{}, fmt.Errorf("%s: %w", path, errors.Join(err, backend.Close()))
	}
	return root, nil
}
