// Package array moves a dataset's elements between a store and Go slices. It cuts
// a selection into tiles, one for each chunk that it touches. It decodes and encodes
// chunks on all cores, caches decoded ones, and reads virtual datasets from their sources.
package array

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/fifo"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/tree"
)

// Tools are what all datasets use.
type Tools struct {
	Types *convert.Codec

	// Plugin undoes a filter that package codec lacks, or gives store.ErrNoPlugin.
	// Its result may take limit bytes.
	Plugin func(f codec.Filter, in []byte, limit int) ([]byte, error)
}

// A Dataset is an open dataset. It is safe for concurrent use.
type Dataset struct {
	tree.Node
	*Tools
	current atomic.Pointer[layout] // nil until first needed, and after Refresh

	// The sources of a virtual dataset, at any depth, use the caches of the one
	// that the user opened.
	top     *Dataset
	chunks  fifo.Cache[chunkKey, []byte]
	sources sources
}

// New takes over a node, which must be a dataset.
func New(n tree.Node, tools *Tools) *Dataset {
	d := &Dataset{Node: n, Tools: tools}
	d.top = d
	return d
}

// Close closes the dataset and its sources.
func (d *Dataset) Close() error { return errors.Join(d.sources.drop(), d.Node.Close()) }

// Refresh makes the next operation see what other processes have written.
func (d *Dataset) Refresh() error {
	return errors.Join(d.Object.(store.Dataset).Refresh(), d.sources.refresh(), d.reload())
}

func (d *Dataset) reload() error {
	l, err := d.describe()
	d.current.Store(l)
	return err
}

// A route is how a dataset's elements are fetched.
type route uint8

const (
	byFill   route = iota // nothing was written, so all have the fill value
	byOffset              // they lie in row-major order in an io.ReaderAt
	byChunks
	bySelection // a Live dataset fetches any part itself
	bySources
)

// A layout is all that is known of a dataset's storage. Only Refresh replaces it.
type layout struct {
	*store.Storage
	owner *Dataset
	live  store.Live // nil in a file that cannot change
	route route

	id         uint64 // in the cache of chunks
	chunkLen   int
	chunkBytes int

	mappings []mapping
	extent   atomic.Pointer[extent] // of a virtual dataset that cannot change, once found
}

var layouts atomic.Uint64

func (d *Dataset) layout() (*layout, error) {
	if l := d.current.Load(); l != nil {
		return l, nil
	}
	l, err := d.describe()
	d.current.CompareAndSwap(nil, l)
	return l, err
}

func (d *Dataset) describe() (*layout, error) {
	st, err := d.Object.(store.Dataset).Storage()
	if err != nil {
		return nil, err
	}
	l := &layout{Storage: st, owner: d}
	l.live, _ = d.Object.(store.Live)
	if st.Layout == store.Chunked {
		l.id, l.chunkLen, l.chunkBytes = layouts.Add(1), grid.Product(st.Chunk...), st.ChunkBytes()
		if l.chunkBytes > 1<<40 {
			return nil, fmt.Errorf("chunks of shape %v are larger than any file's", st.Chunk)
		}
	}
	switch {
	case st.Layout == store.Virtual:
		l.route = bySources
		if l.mappings, err = l.checkMappings(); err != nil {
			return nil, err
		}
	case st.External != nil || st.Layout != store.Chunked && st.Data != nil:
		l.route = byOffset
	case st.Layout == store.Chunked && (l.live == nil || len(st.Filters) > 0 || st.Type.UsesHeap()):
		l.route = byChunks
	case l.live != nil:
		l.route = bySelection
	}
	return l, nil
}

// Storage describes the dataset. For its shape, use Dims.
func (d *Dataset) Storage() (*store.Storage, error) {
	l, err := d.layout()
	if err != nil {
		return nil, err
	}
	return l.Storage, nil
}

// Dims returns the current shape, which the caller must not change. That of a
// null dataset is a length of zero.
func (d *Dataset) Dims() ([]int, error) {
	l, err := d.layout()
	if err != nil {
		return nil, err
	}
	e, err := l.measure()
	return e.dims, err
}

// An extent is a dataset's shape at one time.
type extent struct {
	dims   []int
	blocks []int // for each mapping with numbered sources, how many there are
}

// shapes remembers the shape of each source that one operation has measured. Many
// mappings may lead to one source, and it may have been closed since the first.
type shapes map[sourceKey][]int

func (l *layout) measure() (extent, error) { return l.measureAt(0, shapes{}) }

// measureAt finds the extent of a dataset that has depth virtual datasets above it.
func (l *layout) measureAt(depth int, measured shapes) (e extent, err error) {
	switch {
	case l.Null:
		e.dims = []int{0}
	case l.route == bySources:
		return l.measureSources(depth, measured)
	case l.live != nil && l.Layout == store.Chunked:
		e.dims, err = l.live.Dims()
	default:
		e.dims = l.Dims
	}
	return e, err
}

func (l *layout) limit() store.Limit { return l.owner.File.MaxRead }

// checkElements refuses a dataset whose external storage is not allowed, or of
// which one element or one chunk exceeds MaxRead.
func (l *layout) checkElements() error {
	for _, segment := range l.External {
		if _, err := l.owner.File.RawPath(segment.File); err != nil {
			return err
		}
	}
	part, size := "one element", l.Type.Size
	if len(l.Filters) > 0 && l.chunkBytes > size {
		part, size = "one chunk", l.chunkBytes
	}
	if size > store.Ordinary && store.Limit(size) > l.limit() {
		return fmt.Errorf("%s: %w", part, l.limit().Check(1, size))
	}
	return nil
}

// FillValue returns the value of the elements that have not been written.
func FillValue[T any](d *Dataset) (value T, err error) {
	l, err := d.layout()
	if err == nil {
		err = l.checkElements()
	}
	if err == nil {
		err = d.Types.DecodeValue(&value, convert.Layout{Type: l.Type}, l.repeatFill(new([]byte), 1), d.File, l.Heap, int64(l.limit()))
	}
	return value, err
}

// repeatFill makes *buf n copies of the fill value, and returns it.
func (l *layout) repeatFill(buf *[]byte, n int) []byte {
	return store.Repeat(sized(buf, n*l.Type.Size), l.Fill)
}
