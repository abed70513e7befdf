//go:build cgo

package native

import (
	"fmt"

	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// An object is what groups, datasets and named types share.
type object struct {
	file   *file
	id     h5.ID
	staged bool // it is a stage, or was made in one
}

var (
	_ store.GroupEditor = (*group)(nil)
	_ store.Group       = (*group)(nil)
	_ store.Live        = (*dataset)(nil)
	_ store.Writer      = (*dataset)(nil)
	_ store.NamedType   = (*namedType)(nil)
)

func (o *object) base() *object { return o }

// open makes an object of the id that get returns.
func (f *file) open(get func(h5.Lib) (h5.ID, error)) (o store.Object, err error) {
	err = f.do(func(l h5.Lib) error {
		id, err := get(l)
		if err != nil {
			return err
		}
		if o, err = f.identify(l, id); err != nil {
			l.Oclose(id, &err)
		}
		return err
	})
	return o, err
}

func (f *file) identify(l h5.Lib, id h5.ID) (store.Object, error) {
	switch kind, err := l.Ikind(id); {
	case err != nil:
		return nil, err
	case kind == h5.Group:
		return &group{object: object{file: f, id: id}}, nil
	case kind == h5.Dataset:
		return &dataset{object: object{file: f, id: id}}, nil
	case kind == h5.Datatype:
		return &namedType{object: object{file: f, id: id}}, nil
	}
	return nil, fmt.Errorf("the id %d is not an object's", id)
}

func (o *object) Stat() (at store.Address, links int, err error) {
	err = o.file.do(func(l h5.Lib) error {
		info, err := l.Ostat(o.id, ".")
		at, links = info.Address(), info.Links
		return err
	})
	return at, links, err
}

func (o *object) Comment() (text string, err error) {
	err = o.file.do(func(l h5.Lib) error {
		text, err = l.Ocomment(o.id)
		return err
	})
	return text, err
}

func (o *object) SetComment(text string) error {
	return o.file.change(int64(len(text)), func(l h5.Lib) error { return l.OsetComment(o.id, text) })
}

func (o *object) Close() error {
	if o == &o.file.top.object {
		return nil
	}
	return o.file.Lost(h5.Do(func(l h5.Lib) (err error) {
		l.Oclose(o.id, &err)
		return err
	}))
}
