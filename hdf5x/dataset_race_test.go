package hdf5x_test

import (
	"errors"
	"testing"

	"github.com/safehandle/safehandle/hdf5x"
)

// A write measures the dataset before it stores anything, so a Resize can come between the two.
func TestWriteThatLosesARaceWithResizeLosesNothingElse(t *testing.T) {
	const long, short, fill = 400, 10, -1
	for name, opts := range map[string]options{"whole chunks": {hdf5x.Chunks(4)}, "part of a chunk": {hdf5x.Chunks(4 * long)}} {
		t.Run(name, func(t *testing.T) {
			f := newFile(t)
			d := must(hdf5x.CreateDataset[int](f, "d", append(opts, hdf5x.Shape(long), hdf5x.MaxShape(hdf5x.Unlimited), hdf5x.Fill(fill))...))
			for range 200 {
				written := make(chan error)
				started := make(chan struct{})
				go func() {
					err := hdf5x.Write(d, ramp[int](long), nil, nil)
					for close(started); err == nil; {
						err = hdf5x.Write(d, ramp[int](long), nil, nil)
					}
					written <- err
				}()
				<-started
				err := d.Resize(short)
				refusal := <-written
				check(t, errors.Join(err, d.Resize(long)))
				wantError(t, refusal, nil, "")
				wantEqual(t, must(hdf5x.Read[int](d, []int{short - 1}, []int{3})), []int{short - 1, fill, fill})
			}
			h5pyCheck(t, f, `assert f["d"][8:12].tolist() == [8, 9, -1, -1]`)
		})
	}
}
