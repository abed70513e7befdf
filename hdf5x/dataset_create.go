package hdf5x

import (
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// Unlimited, in a [MaxShape], lets a dimension grow without bound.
const Unlimited = h5.Unlimited

// A DatasetOption changes how a new dataset is stored.
type DatasetOption func(*datasetOptions)

type datasetOptions struct {
	dims, maxDims, chunk []int // nil unless given
	level                *int
	shuffle, checksum    bool
	fill                 func(*dtype.Type, *convert.Buffer) error
}

// given copies an option's sizes, and is never nil.
func given(sizes []int) []int { return append([]int{}, sizes...) }

// Shape sets the dataset's dimensions. With none, it is a scalar.
func Shape(dims ...int) DatasetOption {
	dims = given(dims)
	return func(o *datasetOptions) { o.dims = dims }
}

// MaxShape lets the dataset be resized up to dims, each of which may be [Unlimited].
func MaxShape(dims ...int) DatasetOption {
	dims = given(dims)
	return func(o *datasetOptions) { o.maxDims = dims }
}

// Chunks stores the dataset in blocks of the given shape, cut to its maximum
// shape. A dataset that is resizable or filtered has chunks in any case, by
// default of up to 512 KiB.
func Chunks(dims ...int) DatasetOption {
	dims = given(dims)
	return func(o *datasetOptions) { o.chunk = dims }
}

// Deflate compresses each chunk, at a level from 0 (none) to 9 (smallest).
// It is h5py's "gzip", whose default level is 4.
func Deflate(level int) DatasetOption { return func(o *datasetOptions) { o.level = &level } }

// Shuffle groups the bytes of each chunk by their place in an element, which
// makes most numbers compress better, and faster.
func Shuffle() DatasetOption { return func(o *datasetOptions) { o.shuffle = true } }

// Checksum stores a Fletcher-32 sum with each chunk, which every read checks.
// HDF5 refuses it for variable-length strings and sequences.
func Checksum() DatasetOption { return func(o *datasetOptions) { o.checksum = true } }

// Fill sets the value of elements that have not been written. The default is
// zero, and the only choice for variable-length strings and sequences: other
// programs fail to read such a dataset if any chunk is unwritten.
func Fill[T any](value T) DatasetOption {
	return func(o *datasetOptions) {
		o.fill = func(t *dtype.Type, buf *convert.Buffer) error {
			if t.HasPointers() {
				return errors.New("variable-length strings and sequences can have none")
			}
			e, err := types.Encoder(t, reflect.TypeFor[T]())
			if err != nil {
				return err
			}
			return convert.Encode(e, buf, []T{value})
		}
	}
}

// CreateDataset creates a dataset of elements of type T, and any missing
// groups above it. If path is taken, the error matches [fs.ErrExist].
//
// Without [Shape] it is an empty list that can grow. If the first dimension
// is zero and there is no [MaxShape], rows can be appended without limit.
func CreateDataset[T any](c Container, path string, opts ...DatasetOption) (*Dataset, error) {
	o := applyDatasetOptions(opts, 0)
	if o.maxDims == nil && len(o.dims) > 0 && o.dims[0] == 0 {
		o.maxDims = slices.Concat([]int{Unlimited}, o.dims[1:])
	}
	t, err := types.TypeOf(reflect.TypeFor[T]())
	if err != nil {
		return nil, baseOf(c).wrap("create dataset", path, err)
	}
	return containerOf(c).createDataset("create dataset", path, t, o, nil)
}

// WriteDataset creates a dataset that holds data, and any missing groups above
// it. It has one dimension, unless [Shape] arranges data in row-major order.
// If path is taken, the error matches [fs.ErrExist]. The dataset appears only
// once all of it has been written.
func WriteDataset[T any](c Container, path string, data []T, opts ...DatasetOption) error {
	const op = "write dataset"
	o := applyDatasetOptions(opts, len(data))
	t, err := convert.TypeFor(types, data)
	if err == nil && (slices.Min(append(given(o.dims), 0)) < 0 || grid.Product(o.dims...) != len(data)) {
		err = fmt.Errorf("%d elements do not match the shape %v", len(data), o.dims)
	}
	if err != nil {
		return baseOf(c).wrap(op, path, err)
	}
	d, err := containerOf(c).createDataset(op, path, t, o, func(a access) error {
		w, err := newWriter(a, data)
		if err != nil {
			return err
		}
		return w.write(grid.Whole(o.dims), o.dims)
	})
	if err != nil {
		return err
	}
	return d.Close()
}

func applyDatasetOptions(opts []DatasetOption, length int) datasetOptions {
	o := datasetOptions{dims: []int{length}}
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

// containerOf returns what c shares with all containers. A nil one acts as closed.
func containerOf(c Container) *container { return &container{*baseOf(c)} }

// createDataset makes a dataset with no name, calls write unless that is nil,
// and only then links it at path.
func (c *container) createDataset(op, path string, t *dtype.Type, o datasetOptions, write func(access) error) (*Dataset, error) {
	creation, err := o.plan(t)
	if err != nil {
		return nil, c.wrap(op, path, err)
	}
	// Storage may be that of a deleted dataset, so all of it must be written.
	creation.Prefill = write == nil || creation.Chunk != nil
	fill := getBuffer()
	defer putBuffer(fill)
	if fill.Reset(0); o.fill != nil {
		if err := o.fill(t, fill); err != nil {
			return nil, c.wrap(op, path, fmt.Errorf("fill value: %w", err))
		}
		creation.Fill = fill.Bytes
	}
	made, err := c.create(op, path, fill.StoredSize(), func(l h5.Lib, at h5.ID) (h5.ID, error) {
		if err := checkVacant(l, at, path); err != nil {
			return 0, err
		}
		return createUnnamed(l, at, t, o, creation)
	})
	if err != nil {
		return nil, err
	}
	d := &Dataset{object: made, created: true}
	if creation.Chunk == nil { // there is nothing that we would have to ask libhdf5
		d.described.Store(&storage{
			Creation: h5.Creation{Layout: h5.Contiguous, HasFill: o.fill != nil},
			declared: t, elem: t, firstDims: o.dims, maxDims: o.maxDims, ours: true,
		})
	}
	err = d.h.Use(func(id h5.ID) error {
		var err error
		if write != nil {
			err = d.use(op, write)
		}
		if err == nil {
			err = c.modify(op, path, 0, func(l h5.Lib, at h5.ID) error {
				return c.withParents(l, at, path, func() error { return l.Olink(id, at, path) })
			})
		}
		return errors.Join(err, c.wrap(op, path, h5.Do(func(l h5.Lib) (err error) {
			l.OdecrRefcount(id, &err)
			return err
		})))
	})
	if err == handle.ErrClosed { //nolint:errorlint // from Use itself: the others say where they happened
		err = c.wrap(op, path, err)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// checkVacant saves writing a dataset that could not be given its name.
func checkVacant(l h5.Lib, at h5.ID, path string) error {
	if path == "" {
		return errNoName
	}
	taken, err := l.Lexists(at, path)
	if taken {
		return errTaken
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func createUnnamed(l h5.Lib, at h5.ID, t *dtype.Type, o datasetOptions, creation h5.NewCreation) (id h5.ID, err error) {
	defer func() {
		if err != nil && id > 0 { // made, but something else failed to close
			l.OdecrRefcount(id, &err)
			l.Oclose(id, &err)
		}
	}()
	datatype, err := l.NewType(t)
	if err != nil {
		return 0, err
	}
	defer l.Tclose(datatype, &err)
	space, err := l.ScreateGrowing(o.dims, o.maxDims)
	if err != nil {
		return 0, err
	}
	defer l.Sclose(space, &err)
	list, err := l.PcreateDataset(datatype, creation)
	if err != nil {
		return 0, err
	}
	defer l.Pclose(list, &err)
	return l.DcreateAnon(at, datatype, space, list)
}

// plan checks the options, and fills in their defaults.
func (o *datasetOptions) plan(t *dtype.Type) (c h5.NewCreation, err error) {
	resizable := o.maxDims != nil && len(o.dims) > 0
	if o.maxDims == nil {
		o.maxDims = o.dims
	}
	if len(o.dims) > dtype.MaxRank {
		return c, fmt.Errorf("more than %d dimensions", dtype.MaxRank)
	}
	if err := checkShape(o.dims, o.maxDims, t.Size); err != nil {
		return c, err
	}
	if c.Filters, err = o.filters(t); err != nil {
		return c, err
	}
	if resizable || c.Filters != nil || o.chunk != nil {
		c.Chunk, err = o.chunkShape(t)
	}
	return c, err
}

func (o *datasetOptions) filters(t *dtype.Type) (filters codec.Pipeline, err error) {
	if o.shuffle {
		filters = append(filters, codec.Filter{ID: codec.Shuffle})
	}
	if o.level != nil {
		if *o.level < 0 || *o.level > 9 {
			return nil, fmt.Errorf("the deflate level %d is not from 0 to 9", *o.level)
		}
		filters = append(filters, codec.Filter{ID: codec.Deflate, Params: []uint32{uint32(*o.level)}})
	}
	if o.checksum {
		if t.HasPointers() {
			return nil, errors.New("variable-length strings and sequences are stored outside chunks, and can have no checksum")
		}
		filters = append(filters, codec.Filter{ID: codec.Fletcher32})
	}
	return filters, nil
}

func (o *datasetOptions) chunkShape(t *dtype.Type) ([]int, error) {
	size := t.StoredSize()
	switch {
	case len(o.dims) == 0:
		return nil, errors.New("a scalar can have no chunks or filters")
	case len(o.chunk) == 0:
		return grid.Chunk(o.dims, o.maxDims, size), nil
	case len(o.chunk) != len(o.dims) || slices.Min(o.chunk) < 1:
		return nil, fmt.Errorf("chunks of shape %v do not fit the shape %v", o.chunk, o.dims)
	}
	chunk := slices.Clone(o.chunk)
	for d, limit := range o.maxDims {
		if limit != Unlimited {
			chunk[d] = min(chunk[d], max(limit, 1))
		}
	}
	// The format's limit is 4 GiB, and filters may add to a chunk.
	if grid.Product(grid.Product(chunk...), size) > 3<<30 {
		return nil, fmt.Errorf("chunks of shape %v exceed 3 GiB", chunk)
	}
	return chunk, nil
}
