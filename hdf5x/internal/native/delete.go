//go:build cgo

package native

import (
	"errors"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

func (g *group) Delete(path string) error {
	f := g.file
	return f.changeHeap(true, int64(len(path)), func(l h5.Lib) error { // the heap has the mappings of virtual datasets
		if path == "" {
			return store.ErrNoName
		}
		link, err := l.Lget(g.id, path)
		if err == nil && link.Kind == store.HardLink {
			err = g.beforeDelete(l, path)
		}
		if err != nil {
			return err
		}
		f.heap.deletions++
		return l.Ldelete(g.id, path)
	})
}

// beforeDelete readies the object at path for the loss of that link.
func (g *group) beforeDelete(l h5.Lib, path string) error {
	info, err := l.Ostat(g.id, path)
	if err == nil && info.IsGroup {
		err = checkDepth(l, g.id, path)
	}
	if err != nil {
		return err
	}
	for _, p := range g.file.heap.pins {
		if p.file == g.file || g.file.Disk != nil { // adopted files all share one list
			id, err := l.Counted(p.file.openAt(l, info.Address()))
			if err != nil {
				return err
			}
			p.kept = append(p.kept, id)
		}
	}
	return nil
}

// checkDepth refuses a tree so deep that libhdf5 would overflow its stack to delete it.
func checkDepth(l h5.Lib, at h5.ID, path string) error {
	if simple, err := l.LisShallowTree(at, path, store.MaxDepth); err != nil || simple {
		return err
	}
	_, err := survey(l, at, path)
	return err
}

// A pin holds deleted objects open, and counts as one link to each. libhdf5 frees
// neither them nor anything below them until that ends.
type pin struct {
	file *file
	kept []h5.ID
}

func (f *file) Pin() (unpin func() error, err error) {
	p, shared := &pin{file: f}, f.heap
	err = f.do(func(h5.Lib) error {
		shared.pins = append(shared.pins, p)
		return nil
	})
	return func() error {
		return f.release(func(l h5.Lib) (err error) {
			shared.pins = slices.DeleteFunc(shared.pins, func(other *pin) bool { return other == p })
			for _, id := range p.kept {
				err = errors.Join(err, f.closeCounted(l, id))
			}
			return err
		})
	}, err
}

// release runs a step that closes objects with no name. That deletes them, and
// what they have in the heap. Unlike a change, it is never refused.
func (f *file) release(step func(h5.Lib) error) error {
	f.heap.lock.Lock()
	defer f.heap.lock.Unlock()
	return h5.Do(step)
}

// closeCounted closes an object that has been counted as if it had one more link.
func (f *file) closeCounted(l h5.Lib, id h5.ID) (err error) {
	f.heap.changes++
	var closeErr error
	l.OdecrRefcount(id, &err)
	l.Oclose(id, &closeErr)
	return errors.Join(err, f.Lost(closeErr))
}
