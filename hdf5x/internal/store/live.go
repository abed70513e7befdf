package store

import (
	"iter"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
)

// A Live dataset is in a file that can change, and of which libhdf5 may hold
// a part. It fetches its own elements, so its Storage has no Data and no Index.
// Storage must have succeeded before any other use, as a Writer too.
type Live interface {
	Dataset

	// Dims returns the current shape.
	Dims() ([]int, error)

	// Strings begins a read of elements that have values in the heap.
	Strings() (Strings, error)

	// Chunk looks for the chunk at origin. If it is Stored, *buf becomes its
	// bytes, and bit i of skipped is set if the writer left out filter i.
	Chunk(origin []int, buf *[]byte) (state ChunkState, skipped uint32, err error)

	// Written yields each chunk that was written, with only its Origin. An error ends it.
	Written() iter.Seq2[Chunk, error]

	// StoredChunk makes *buf the bytes of such a chunk.
	StoredChunk(origin []int, buf *[]byte) (skipped uint32, err error)

	// Select fills raw with the elements of s. If Strings had no Heap, theirs are in
	// the one returned, and take at most limit bytes.
	Select(s grid.Selection, raw []byte, limit int64) (*gheap.Heap, error)
}

// A ChunkState says how to get the elements of a chunk.
type ChunkState uint8

// The states.
const (
	Stored    ChunkState = iota // decode it
	Unwritten                   // they have the fill value
	Held                        // use Select
)

// A Writer changes the elements of a Live dataset.
type Writer interface {
	// Begin starts a change, which no commit will cut in two, or refuses it. It returns
	// the type of the elements that Put takes, whose strings and sequences are C pointers.
	Begin() (*dtype.Type, error)

	// End follows a Begin that has succeeded.
	End()

	// Put stores the elements of s. Their strings and sequences take heap bytes.
	Put(s grid.Selection, packed []byte, heap int64) error

	// Fits refuses what Put would, because a filter cannot store those values.
	Fits(s grid.Selection, packed []byte) error

	// PutChunk replaces the chunk that t covers with one that has been through all the filters.
	PutChunk(t grid.Tile, stored []byte) error

	// PutStored adds a chunk that has never been written. It needs no Begin.
	PutStored(origin []int, stored []byte, skipped uint32) error

	// Resize changes the shape.
	Resize(dims []int) error

	// Grow adds rows for n values, of which per make an element, and returns them.
	Grow(n, per int) (grid.Selection, error)

	// TakeBack undoes Grow, unless the shape has changed since.
	TakeBack(added grid.Selection) error
}

// A Changing file is one that libhdf5 has open. Its datasets are Live, and its
// objects are Editors.
type Changing interface {
	File
	Identity() FileID

	// Top returns the root group under the id of the file itself.
	Top() Object

	// Adopt takes over one reference to the id of an object of the file, whatever happens.
	Adopt(id int64) (Object, error)

	// Pin keeps each object at its address until unpin is called, even if it is deleted.
	Pin() (unpin func() error, err error)

	// Reformat adds root to how the file was created, if it is new and untouched.
	Reformat(root Root) error

	// Flush commits, and reports any earlier loss of data.
	Flush() error

	// StartSWMR commits, and lets other processes read the file from then on.
	StartSWMR() error

	// Loss returns the first failure that may have lost data.
	Loss() error

	// Image is Flush, and returns the file's bytes without any user block.
	Image() ([]byte, error)

	// Decide says whether Close is to commit or to discard. Only the first call
	// counts. With none, the file counts as forgotten.
	Decide(keep bool)

	Close() error
}

// Options say how a file is opened.
type Options struct {
	MaxRead                    Limit
	Overwrite, NoSync, InPlace bool
	Root                       Root
}

// A Root is what can be chosen only when a file is created.
type Root struct {
	Tracks    Tracking
	UserBlock []byte // none, or a power of two from 512
	SWMR      bool   // it has the format that SWMR needs
}

// IsPlain reports whether r asks for nothing.
func (r Root) IsPlain() bool { return r.Tracks == 0 && len(r.UserBlock) == 0 }
