package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
)

var (
	// ErrTooLarge is matched by the refusal to allocate more than MaxRead.
	ErrTooLarge = gheap.ErrLimit

	// ErrNoPlugin reports a filter that nothing in the process can undo.
	ErrNoPlugin = errors.New("no plugin")

	// ErrNoName refuses an empty name or path.
	ErrNoName = errors.New("the name is empty")

	// ErrShrunk refuses elements that a Resize has cut off since the call measured the dataset.
	ErrShrunk = errors.New("the dataset has shrunk during the call")

	errNUL = errors.New("a name contains a NUL byte")
)

// Errorf returns an error with its own text, which matches a more general one.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{fmt.Sprintf(format, args...), kind}
}

type kindError struct {
	text string
	kind error
}

func (e *kindError) Error() string { return e.text }
func (e *kindError) Unwrap() error { return e.kind }

// ErrNotGroup reports a path that goes on past a dataset or a named type.
var ErrNotGroup = Errorf(fs.ErrNotExist, "the path leads through something that is not a group")

// CheckNames refuses what C would cut short.
func CheckNames(names ...string) error {
	for _, name := range names {
		if strings.IndexByte(name, 0) >= 0 {
			return errNUL
		}
	}
	return nil
}

// MaxDepth is how deeply groups may nest in an operation on a whole tree.
// libhdf5 recurses on a stack of fixed size, and paths grow with each level.
const MaxDepth = 1000

// ErrTooDeep refuses more than MaxDepth.
var ErrTooDeep = fmt.Errorf("groups are nested more than %d deep", MaxDepth)

// A Limit is MaxRead: the most bytes that one read may allocate.
type Limit int64

// Ordinary is the size of a buffer that a Limit is not there to refuse.
const Ordinary = 16 << 20

// Check refuses n values of the given size, if they exceed the limit.
func (limit Limit) Check(n, size int) error {
	if size > 0 && int64(n) > int64(limit)/int64(size) {
		if n == 1 || size == 1 {
			return fmt.Errorf("%w: %d bytes exceed MaxRead, which is %d bytes", ErrTooLarge, n*size, limit)
		}
		return fmt.Errorf("%w: %d values of %d bytes exceed MaxRead, which is %d bytes", ErrTooLarge, n, size, limit)
	}
	return nil
}

// ReadUserBlock returns the first size bytes of a file.
func ReadUserBlock(file io.ReaderAt, size int64, limit Limit) ([]byte, error) {
	if err := limit.Check(int(size), 1); err != nil || size == 0 {
		return nil, err
	}
	block := make([]byte, size)
	_, err := io.ReadFull(io.NewSectionReader(file, 0, size), block)
	return block, err
}

// Split returns the path of the group that holds a link, and the link's name.
func Split(path string) (dir, name string) {
	trimmed := strings.TrimRight(path, "/")
	if trimmed == "" {
		return path, "."
	}
	i := strings.LastIndexByte(trimmed, '/')
	if i < 0 {
		return ".", trimmed
	}
	return trimmed[:i+1], trimmed[i+1:]
}
