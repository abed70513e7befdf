package hdf5x

import (
	"fmt"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/tree"
)

var (
	// ErrTooLarge reports a read that would allocate more than [MaxRead].
	ErrTooLarge = store.ErrTooLarge

	// ErrExternal reports that the data is in another file. To read it, open the
	// file with [AllowFolder] or [AllowExternal]. It matches [fs.ErrPermission].
	ErrExternal = tree.ErrExternal
)

// An Error records a failed operation. Depending on the cause, [errors.Is] matches it to
// [fs.ErrNotExist], [fs.ErrExist], [fs.ErrPermission], handle.ErrClosed,
// [ErrTooLarge], [ErrExternal] or a system error.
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
		fmt.Fprintf(&b, " %.200q", e.Name)
		if e.File != "" {
			b.WriteString(" in")
		}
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
