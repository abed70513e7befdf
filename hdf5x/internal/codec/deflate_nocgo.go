//go:build !cgo

package codec

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/zlib"
)

// deflate writes in to out as a zlib stream and returns the stream's length.
func deflate(out, in []byte, level int) (int, error) {
	stream := bytes.NewBuffer(out[:0:len(out)])
	w, err := zlib.NewWriterLevel(stream, level)
	if err != nil {
		return 0, err
	}
	_, err = w.Write(in)
	if errors.Join(err, w.Close()) != nil || stream.Len() > len(out) {
		return 0, errOutgrown
	}
	return copy(out, stream.Bytes()), nil
}

// An inflater has tables and a window that are worth using again.
type inflater struct {
	stream bytes.Reader
	zlib   io.Reader
}

var inflaters = sync.Pool{New: func() any { return new(inflater) }}

func (f *inflater) reset(in []byte) (err error) {
	f.stream.Reset(in)
	if r, ok := f.zlib.(zlib.Resetter); ok {
		return r.Reset(&f.stream, nil)
	}
	f.zlib, err = zlib.NewReader(&f.stream)
	return err
}

// inflate expands the zlib stream in to out and returns the length.
func inflate(out, in []byte) (int, error) {
	f := inflaters.Get().(*inflater)
	defer inflaters.Put(f)
	defer f.stream.Reset(nil)
	if f.reset(in) != nil {
		return 0, errBadDeflate
	}
	return drain(out, f.zlib, errBadDeflate)
}
