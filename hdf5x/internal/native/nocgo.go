//go:build !cgo

package native

import (
	"errors"
	"fmt"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/disk"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

var errNoCgo = store.Errorf(errors.ErrUnsupported, "this needs libhdf5, and the program was built without cgo")

func Create(string, store.Options) (store.Changing, error)       { return nil, errNoCgo }
func OpenWritable(string, store.Options) (store.Changing, error) { return nil, errNoCgo }
func CreateInMemory(store.Options) (store.Changing, error)       { return nil, errNoCgo }
func OpenBytes([]byte, store.Options) (store.Changing, error)    { return nil, errNoCgo }
func AdoptFile(int64, store.Options) (_ store.Changing, name string, _ error) {
	return nil, "", errNoCgo
}
func Drop(int64) error               { return nil }
func Exclusive(f func() error) error { return f() }
func Version() string                { return "" }

func OpenReadOnly(d *disk.File, _ string, _ store.Limit) (store.Changing, error) {
	return nil, errors.Join(errNoCgo, d.Release())
}

func Plugin(codec.Filter, []byte, int) ([]byte, error) {
	return nil, fmt.Errorf("%w: a program that was built without cgo can load none", store.ErrNoPlugin)
}
