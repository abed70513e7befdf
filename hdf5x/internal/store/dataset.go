package store

import (
	"io"
	"iter"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
)

// Unlimited, among MaxDims, is a dimension with no bound.
const Unlimited = -1

// A Dataset is an object with elements.
type Dataset interface {
	Object

	// Storage describes the dataset. It opens no other file.
	Storage() (*Storage, error)

	// StoredSize returns the bytes that the elements take, as H5Dget_storage_size does.
	StoredSize() (int64, error)

	// Refresh forgets all that a SWMR writer may have changed: the object's
	// header, its chunk index, the heap and the length of the file. The next
	// Storage is up to date. Earlier ones stay usable.
	Refresh() error
}

// A Layout is how a dataset's elements are stored, numbered as in the file format.
type Layout uint8

// The layouts.
const (
	Compact Layout = iota
	Contiguous
	Chunked
	Virtual
)

// Storage says what a dataset's elements are, and where. The back end has
// checked that the ranks of Dims, MaxDims and Chunk agree, and that every
// length in Chunk is positive.
type Storage struct {
	Type    *dtype.Type
	Dims    []int // none for a scalar or a null dataset; as recorded, for a virtual one
	MaxDims []int
	Null    bool
	Layout  Layout
	Named   Address // of the named type that Type is, or zero

	Fill []byte      // one element, or nil for zeros
	Heap *gheap.Heap // for Fill and, unless the dataset is Live, the elements, if Type has values there

	// Compact and Contiguous: the elements in row-major order, from Offset in
	// Data. The back end has checked that the layout has room for them all. Data
	// is nil if they were never written, or are External.
	Data     io.ReaderAt
	Offset   int64
	External []Segment

	// Chunked. The chunks are in Data.
	Chunk       []int
	Filters     codec.Pipeline
	FilterNames []string // one for each filter, perhaps empty
	PlainEdges  bool     // chunks that overhang Dims skip the filters
	Index       Index

	// Virtual.
	Mappings []Mapping
}

// A Segment is a run of a dataset's bytes in a raw file.
type Segment struct {
	File         string
	Offset, Size int64 // math.MaxInt64 is a Size with no limit
}

// An Index finds chunks.
type Index interface {
	// Find returns the chunk whose first element is at origin, which lies within
	// Dims. Its Size is zero if it was never written. A read asks in row-major
	// order, so neighbours should be cheap. Find does not keep origin.
	Find(origin []int) (Chunk, error)

	// All yields each chunk that was written, with its Origin. An error ends it.
	All() iter.Seq2[Chunk, error]
}

// A Chunk is where one block of elements is stored.
type Chunk struct {
	Origin  []int // set only by All
	Offset  int64 // in Storage.Data
	Size    int64
	Skipped uint32 // bit i is set if the writer left out filter i
}

// A Mapping is one part of a virtual dataset. Its names are as stored: "." is
// the dataset's own file, %b is the number of a block, and %% is a percent sign.
type Mapping struct {
	File, Dataset string
	To, From      Selection // of the virtual dataset, and of the source
}

// A Selection is a part of a dataset, as a file records it. At most one of All,
// Slab and Boxes is set; with none, it is empty. Nothing in it need lie within
// the dataset, or have its rank.
type Selection struct {
	All    bool
	Slab   grid.Slab // a regular hyperslab
	Boxes  []Box     // any other; they all have one rank
	Points bool      // the Boxes are single elements, whose order counts
}

// A Box here has positive counts, and Start+Count does not overflow.
type Box = grid.Box

// Repeat fills dst with value, or with zeros if that is nil.
func Repeat(dst, value []byte) []byte {
	if value == nil {
		clear(dst)
		return dst
	}
	for n := copy(dst, value); n < len(dst); {
		n += copy(dst[n:], dst[:n])
	}
	return dst
}
