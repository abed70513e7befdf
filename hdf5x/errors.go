package hdf5x

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/convert"
)

var (
	// ErrTooLarge reports a read that would allocate more than [MaxRead].
	ErrTooLarge = convert.ErrTooLarge

	// ErrExternal reports data in another file that only [AllowExternal]
	// would let be read. It matches [fs.ErrPermission].
	ErrExternal error = &kindError{"reading other files there needs AllowExternal", fs.ErrPermission}

	errReadOnly = &kindError{"the file is open for reading only", fs.ErrPermission}
	errNoAttr   = &kindError{"no such attribute", fs.ErrNotExist}
	errTaken    = &kindError{"the name is taken", fs.ErrExist}
	errNUL      = errors.New("a name contains a NUL byte")
	errLongName = fmt.Errorf("a name is longer than %d bytes", maxName)
	errNoName   = errors.New("the name is empty")
)

// A kindError has its own text, and matches a more general error.
type kindError struct {
	text string
	kind error
}

func (e *kindError) Error() string { return e.text }
func (e *kindError) Unwrap() error { return e.kind }

// An Error records a failed operation. With [errors.Is] it matches
// [fs.ErrNotExist], [fs.ErrExist], [fs.ErrPermission], handle.ErrClosed,
// [ErrTooLarge], [ErrExternal] or a system error, where one is the cause.
type Error struct {
	Op   string // such as "set attribute"
	File string
	Path string // of the object that the operation was called on, if any
	Name string // of the attribute, or the path given, if any
	Err  error
}

func (e *Error) Error() string {
	var b strings.Builder
	b.WriteString("hdf5x: " + e.Op)
	if e.Name != "" {
		fmt.Fprintf(&b, " %.200q in", e.Name)
	}
	if e.File != "" {
		b.WriteString(" " + e.File)
	}
	if e.Path != "" {
		fmt.Fprintf(&b, ":%.200s", e.Path)
	}
	fmt.Fprintf(&b, ": %v", e.Err)
	return b.String()
}

func (e *Error) Unwrap() error { return e.Err }

// maxName is the longest name or link target. HDF5 stores their
// lengths in 16 bits without checking, and we may add a suffix.
const maxName = 65000

// checkNames refuses what C would cut short.
func checkNames(names ...string) error {
	for _, name := range names {
		if strings.IndexByte(name, 0) >= 0 {
			return errNUL
		}
	}
	return nil
}

// checkStored is checkNames for names that share one field in the file.
func checkStored(names ...string) error {
	size := 0
	for _, name := range names {
		if name == "" {
			return errNoName
		}
		size += len(name)
	}
	if size > maxName {
		return errLongName
	}
	return checkNames(names...)
}
