package hdf5x

import "github.com/safehandle/safehandle/hdf5x/internal/h5"

// A Dataset is an array of elements in a file.
type Dataset struct{ object }

// newDataset takes over o, and closes it if it fails.
func newDataset(o object) (*Dataset, error) { return &Dataset{o}, nil }

// OpenDataset opens the dataset at path.
func (c *container) OpenDataset(path string) (*Dataset, error) {
	o, _, err := c.open("open dataset", path, h5.Dataset)
	if err != nil {
		return nil, err
	}
	return newDataset(o)
}
