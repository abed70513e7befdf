//go:build cgo

package native

import (
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A stage is a group with no name. Closing it deletes all that only it leads to.
type stage struct{ group }

func (g *group) Stage(path string) (_ store.Object, inherited store.Tracking, err error) {
	s := &stage{group{object: object{file: g.file, staged: true}}}
	err = g.file.change(0, func(l h5.Lib) (err error) {
		if inherited, err = g.inherited(l, path); err == nil && strings.Trim(path, "/") != "" {
			err = g.checkVacant(l, path)
		}
		if err == nil {
			s.id, err = l.GcreateAnon(g.id)
		}
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	return s, inherited, nil
}

// Open is how an object leaves the stage, so its strings begin to count.
func (s *stage) Open(link store.Link) (store.Object, error) {
	if err := s.file.changeHeap(true, noRoom, func(h5.Lib) error { return nil }); err != nil {
		return nil, err
	}
	return s.group.Open(link)
}

func (s *stage) Close() error {
	return s.file.release(func(l h5.Lib) error { return s.file.closeCounted(l, s.id) })
}

func (f *file) Reformat(root store.Root) error {
	return f.File.Reformat(root, func() {
		f.top.id, f.top.knowsOrders, f.view = f.ID, false, heapView{}
	})
}
