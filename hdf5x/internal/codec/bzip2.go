package codec

import (
	"bytes"
	"compress/bzip2"
	"errors"
	"io"
)

func decodeBzip2(out, in []byte) ([]byte, error) {
	n, err := drain(out, bzip2.NewReader(bytes.NewReader(in)), damaged("bad bzip2 stream"))
	return out[:n], err
}

// drain reads all of r into out, and returns the length. It gives bad if r fails.
func drain(out []byte, r io.Reader, bad error) (n int, err error) {
	for err == nil {
		room := out[n:]
		if len(room) == 0 { // only a checksum should be left
			room = make([]byte, 1)
		}
		var more int
		more, err = r.Read(room)
		if n += more; n > len(out) {
			return 0, errTooLong
		}
	}
	if !errors.Is(err, io.EOF) {
		return 0, bad
	}
	return n, nil
}
