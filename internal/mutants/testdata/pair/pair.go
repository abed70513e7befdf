// Package pair has a clean-up for each verdict, and in each form.
package pair

import (
	"errors"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/handle/fault"
)

func open() (*handle.Owned[int], error) {
	return handle.New(func() (int, error) { return 1, nil }, func(int) error { return nil })
}

func closed() bool { return false }

func Both() error {
	a, err := open()
	if err != nil {
		return err
	}
	b, err := open()
	if err != nil || closed() {
		return errors.Join(err, a.Close())
	}
	defer b.Close()
	if a.Close(); closed() {
		_ = a.Close()
	}
	a.Close()
	return nil
}

func Scoped() (err error) {
	var scope handle.Scope
	defer scope.End(&err)
	h, err := open()
	if err != nil {
		return err
	}
	scope.Add(h)
	return fault.Point("work")
}
