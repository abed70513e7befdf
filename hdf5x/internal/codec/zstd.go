package codec

import (
	"errors"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// The zstd filter stores one frame. Its parameter is the level.

var errBadZstd = damaged("bad zstd frame")

// zstdDecoder serves any number of goroutines. It never outgrows the room that it is given.
var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(1<<41))
})

// zstdEncoders has one for each of the library's levels.
var zstdEncoders sync.Map

func decodeZstd(out, in []byte) ([]byte, error) {
	d, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	made, err := d.DecodeAll(in, out[:0:len(out)])
	switch {
	case errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return nil, errTooLong
	case err != nil:
		return nil, errBadZstd
	}
	return unchanged(out, made)
}

func appendZstd(out, in []byte, level int) ([]byte, error) {
	const usual = 3
	if level == 0 {
		level = usual
	}
	speed := zstd.EncoderLevelFromZstd(level)
	e, ok := zstdEncoders.Load(speed)
	if !ok {
		// A single segment states its size, which the plugin needs.
		made, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(speed), zstd.WithEncoderCRC(false), zstd.WithSingleSegment(true))
		if err != nil {
			return nil, err
		}
		e, _ = zstdEncoders.LoadOrStore(speed, made)
	}
	return e.(*zstd.Encoder).EncodeAll(in, out), nil
}
