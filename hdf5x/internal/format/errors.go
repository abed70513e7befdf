package format

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// ErrDamaged is matched by every error that blames one of the file's structures.
var ErrDamaged = errors.New("damaged file")

// A readError is a failure of the io.ReaderAt. It matches all that its cause does
// but fs.ErrNotExist, which callers take to mean that the file lacks an object.
type readError struct{ error }

// ReadError returns a failure of the io.ReaderAt as this package reports one.
func ReadError(err error) error { return readError{err} }

func (e readError) Is(target error) bool {
	return target != fs.ErrNotExist && errors.Is(e.error, target)
}

func (e readError) As(target any) bool { return errors.As(e.error, target) }

// A place is a structure and its address, for errors.
type place struct {
	structure string
	offset    uint64
}

func (p place) String() string {
	if p.offset == undefined {
		return p.structure + " at no address"
	}
	return fmt.Sprintf("%s at %d", p.structure, p.offset)
}

// A damage is an error that blames the structure at a place.
type damage struct {
	at      place
	problem string
}

func (d *damage) Error() string { return fmt.Sprintf("%v: the %v: %s", ErrDamaged, d.at, d.problem) }
func (d *damage) Unwrap() error { return ErrDamaged }

// cutShort is the damage of a structure that ends before its last field.
type cutShort place

func (c cutShort) Error() string { return place(c).damaged("it is cut short").Error() }
func (c cutShort) Unwrap() error { return ErrDamaged }

func (p place) damaged(problem string) error { return &damage{p, problem} }

func (p place) damagedf(format string, args ...any) error {
	return p.damaged(fmt.Sprintf(format, args...))
}

func unsupported(format string, args ...any) error {
	return store.Errorf(errors.ErrUnsupported, format, args...)
}

// allow refuses to give a structure n bytes of memory, if they exceed the limit.
func (f *File) allow(at place, n uint64) error {
	if n > f.limit {
		return fmt.Errorf("%w: the %v takes %d bytes, which exceeds MaxRead", store.ErrTooLarge, at, n)
	}
	return nil
}
