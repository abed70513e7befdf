// Package store is the seam between hdf5x and a file's bytes. A back end only
// fetches: an object's links and attributes, and a dataset's elements as they
// are stored. Paths, other files, selections, filters and conversion are dealt
// with above it, once.
//
// Package format implements it in Go for read-only files, and package native on
// libhdf5 for the rest.
//
// Everything is safe for concurrent use, and nothing is used after its Close.
// Results may be shared, so the caller never changes them. Every [dtype.Type]
// describes values as the file has them: strings and sequences are InHeap.
package store

import (
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
)

// A File is one HDF5 file. Whoever opened it closes it, after its objects.
type File interface {
	// Root opens the root group.
	Root() (Object, error)

	// Object opens the object whose header is at the address.
	Object(Address) (Object, error)

	// Region returns what a region reference selects, and of which dataset. ref
	// is the address of a heap collection, as wide as the file's, and a 4-byte
	// index; padding may follow. If revised is set, the heap object is that of a
	// reference of HDF5 1.12.
	Region(ref []byte, revised bool) (Address, Selection, error)

	// UserBlock returns a copy of the bytes that come before the superblock.
	UserBlock() ([]byte, error)
}

// An Address is where an object's header is, counted from the file's base
// address. It is the object's identity, and the value of a reference to it.
type Address uint64

// A FileID is the same for every open of one file, and differs between files.
type FileID uint64

// A Kind says what an object is.
type Kind uint8

// The kinds of object.
const (
	KindGroup     Kind = iota + 1 // the Object is a Group
	KindDataset                   // a Dataset
	KindNamedType                 // a NamedType
)

func (k Kind) String() string { return [...]string{"object", "group", "dataset", "named type"}[k] }

// An Object is a group, a dataset or a named type.
type Object interface {
	Kind() Kind

	// Stat returns where the object is, and how many hard links it claims.
	Stat() (at Address, links int, err error)

	// AttrNames returns the names of the attributes, in a slice that the caller may keep and change.
	AttrNames(Order) ([]string, error)

	// Tracks returns the orders of creation that the object records.
	Tracks() (Tracking, error)

	// Comment returns the text that H5Oset_comment gave the object, or "".
	Comment() (string, error)

	// Attr finds an attribute, or gives an error that matches fs.ErrNotExist.
	// Unless withData is set, Data may be left out.
	Attr(name string, withData bool) (Attr, error)

	Close() error
}

// An Order is how links or attributes are listed.
type Order uint8

// The orders.
const (
	ByName     Order = iota // as strings compare in Go
	ByCreation              // by name, where the object does not track creation order
)

// Tracking is a set of orders of creation.
type Tracking uint8

// The orders that an object can track.
const (
	LinkOrder Tracking = 1 << iota
	AttrOrder
	BothOrders = LinkOrder | AttrOrder
)

// An Attr is an attribute as it is stored.
type Attr struct {
	Type *dtype.Type
	Dims []int // none for a scalar or a null value
	Null bool
	Data []byte // all of its elements, and no more

	Named Address // of the named type that Type is, or zero

	Strings // set if Type has values in the heap
}

// Strings is where the strings and sequences of some elements are.
type Strings struct {
	Heap *gheap.Heap

	// Unlock is set if the file can change. Its heap does not, until this is called.
	Unlock func()
}

// Done ends the use of s, which may be zero.
func (s Strings) Done() {
	if s.Heap != nil {
		s.Heap.Rest()
	}
	if s.Unlock != nil {
		s.Unlock()
	}
}

// A Group is an object with links.
type Group interface {
	Object

	// Link finds one link, or gives an error that matches fs.ErrNotExist. name
	// is one part of a path: it is neither empty nor ".", and has no slash.
	Link(name string) (Link, error)

	// Links returns them all.
	Links(Order) ([]Link, error)

	// Open opens the object of a hard link that Link or Links returned.
	Open(Link) (Object, error)
}

// A LinkKind is numbered as in the file format. Applications may add their own.
type LinkKind uint8

// The kinds that HDF5 defines.
const (
	HardLink     LinkKind = 0
	SoftLink     LinkKind = 1
	ExternalLink LinkKind = 64
)

// A Link is a name in a group.
type Link struct {
	Name    string
	Kind    LinkKind
	Address Address // of a hard link's object, if the back end's Open needs it
	Target  string  // the path that a soft or external link leads to
	File    string  // the file that an external link names
}

// A NamedType is a type that is stored as an object.
type NamedType interface {
	Object
	Type() (*dtype.Type, error)
}
