package store

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
)

// ErrReadOnly refuses a change to a file that was not opened for writing.
var ErrReadOnly = Errorf(fs.ErrPermission, "the file is open for reading only")

// An Editor is an object that libhdf5 has open. Its methods give ErrReadOnly
// unless its file is writable.
type Editor interface {
	Object

	// SetAttr creates or replaces an attribute.
	SetAttr(name string, value *Value) error
	DeleteAttr(name string) error

	// SetComment replaces the object's comment. An empty one removes it.
	SetComment(text string) error

	// Refer fills the slots of refs, and calls write, which is to store them in
	// this object's file. They are valid only until that returns.
	Refer(refs []NewRef, write func() error) error

	// Lend adds a reference to the object's hid_t, which takeBack drops.
	Lend() (id int64, takeBack func() error, err error)
}

// A Value is an attribute as libhdf5 takes it: strings and sequences are C pointers.
type Value struct {
	Type *dtype.Type
	Dims []int
	Null bool
	Data []byte
	Size int64 // the most bytes that it takes in a file

	Named Address // of the named type that Type is, or zero

	// Tentative asks for an *OtherLayout, in place of a change to an attribute's type or shape.
	Tentative bool
}

// An OtherLayout describes the attribute that a tentative Value has not replaced.
type OtherLayout struct{ Attr }

func (*OtherLayout) Error() string { return "the attribute has another type or shape" }

// A NewRef is a reference that only libhdf5 can make.
type NewRef struct {
	Type   *dtype.Type // a region reference, or one of HDF5 1.12
	Slot   []byte      // where it goes, among values as libhdf5 takes them
	At     Address
	Region *Selection // nil unless it is to a part of the object
	Attr   string     // empty unless it is to an attribute of the object
}

// Size returns the most bytes that r takes in a file's heap.
func (r *NewRef) Size() int64 {
	const framing, number = 96, 8
	size := framing + len(r.Attr)
	if s := r.Region; s != nil {
		size += 4 * number * len(s.Slab)
		if len(s.Boxes) > 0 {
			size += 2 * number * len(s.Boxes) * len(s.Boxes[0].Start)
		}
	}
	return int64(size)
}

// A GroupEditor is an Editor that is a group. Its paths may follow soft links,
// but not external ones. What adds a name also creates the missing groups above it.
// A new object tracks the orders that it is asked to, and those of the group that holds it.
type GroupEditor interface {
	Editor

	// OpenPath opens an object faster than one link at a time would. It gives
	// none, and no error, if the path leads nowhere or out of the file.
	OpenPath(path string) (Object, error)

	CreateGroup(path string, tracks Tracking) (Object, error)

	// CreateDataset makes a dataset with no name, calls write, and only then links
	// it at path. The Object is Live, and a Writer.
	CreateDataset(path string, d *NewDataset, write func(Object) error) (Object, error)

	// CreateType stores a type, which is as in a Value.
	CreateType(path string, t *dtype.Type) (Object, error)

	// CreateUnnamedType stores one with no name. It lasts while it is open, or something uses it.
	CreateUnnamedType(t *dtype.Type, tracks Tracking) (Object, error)

	// LinkObject creates a hard link to an open object of the same file.
	LinkObject(o Object, path string) error

	// CreateLink creates a link. The Target of a hard one is a path from this group.
	CreateLink(path string, to Link) error

	Delete(path string) error

	// Move renames a link. here is the path that this group was opened by, if any.
	Move(from, to, here string) error

	// Stage makes a group with no name, in which to build what will be linked at path.
	// That must be free, or the root. inherited is what an object would track there.
	// In the stage and the groups made in it, a path is one free name, and nothing is inherited.
	Stage(path string) (stage Object, inherited Tracking, err error)
}

// NewDataset says how to store a dataset.
type NewDataset struct {
	Type          *dtype.Type // as in a Value
	Named         Address     // as in a Value
	Dims, MaxDims []int
	Chunk         []int // nil for a contiguous one
	Filters       codec.Pipeline
	Fill          []byte // one element, or nil for zeros
	Prefill       bool   // write the fill value to storage when it is allocated
	Tracks        Tracking

	// As in a Storage.
	Null, Compact, Virtual, PlainEdges bool
	External                           []Segment
	Mappings                           []Mapping
}

// IsContiguous reports whether the elements are to be one run of bytes in the file.
func (d *NewDataset) IsContiguous() bool {
	return d.Chunk == nil && !d.Compact && !d.Virtual && d.External == nil
}

// CheckShape refuses a shape that no dataset with these limits can have.
func CheckShape(dims, maxDims []int, elemSize int) error {
	if len(dims) != len(maxDims) {
		return fmt.Errorf("the shape %v and the maximum %v differ in rank", dims, maxDims)
	}
	for i, n := range dims {
		if n < 0 {
			return fmt.Errorf("the shape %v has a negative size", dims)
		}
		if maxDims[i] != Unlimited && n > maxDims[i] {
			return fmt.Errorf("the shape %v exceeds the MaxShape %v", dims, maxDims)
		}
	}
	// libhdf5 does not check these products for overflow.
	if grid.Product(grid.Product(dims...), elemSize) > 1<<60 {
		return fmt.Errorf("the shape %v is larger than any file", dims)
	}
	return nil
}

// MaxName is the longest name or link target. HDF5 stores their lengths in 16
// bits without checking, and we may add a suffix.
const MaxName = 65000

// ErrLongName refuses more than MaxName.
var ErrLongName = fmt.Errorf("a name is longer than %d bytes", MaxName)

// CheckStored is CheckNames for new names that share one field in the file.
func CheckStored(names ...string) error {
	size := 0
	for _, name := range names {
		if name == "" {
			return ErrNoName
		}
		size += len(name)
	}
	if size > MaxName {
		return ErrLongName
	}
	return CheckNames(names...)
}

// Join returns the absolute form of a path from the group at dir. Both are "" if
// they are unknown.
func Join(dir, path string) string {
	if path == "" || dir == "" && path[0] != '/' {
		return ""
	}
	full := path
	if path[0] != '/' {
		full = strings.TrimSuffix(dir, "/") + "/" + path
	}
	if !strings.ContainsAny(path, "/.") {
		return full
	}
	// Not path.Clean: in HDF5, ".." is an ordinary name.
	parts := slices.DeleteFunc(strings.Split(full, "/"), func(part string) bool { return part == "" || part == "." })
	return "/" + strings.Join(parts, "/")
}
