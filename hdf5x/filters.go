package hdf5x

import (
	"fmt"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
)

// Deflate compresses each chunk, at a level from 0 (none) to 9 (smallest). It is
// h5py's "gzip", whose default level is 4, and every HDF5 program can read it.
//
// A dataset has one compressor. If several options name one, the last counts.
func Deflate(level int) DatasetOption {
	return compressor(checkLevel("deflate", level, 0, 9), codec.Deflate, uint32(level))
}

// Zstd compresses each chunk with Zstandard, at a level from 1 (fastest) to 22
// (smallest). The usual level is 3. Other programs need a plugin to read it.
func Zstd(level int) DatasetOption {
	return compressor(checkLevel("zstd", level, 1, 22), codec.Zstd, uint32(level))
}

// LZ4 compresses each chunk quickly, but not by much. Other programs need a plugin to read it.
func LZ4() DatasetOption { return compressor(nil, codec.LZ4, 0) }

// LZF is like [LZ4] and slower, but h5py reads it with no plugin.
func LZF() DatasetOption { return compressor(nil, codec.LZF) }

// BitshuffleLZ4 stores the first bit of every element in a chunk, then the second,
// and so on, and compresses the result with LZ4. X-ray detectors use this format.
// It needs no [Shuffle]. Other programs need a plugin to read it.
func BitshuffleLZ4() DatasetOption { return compressor(nil, codec.Bitshuffle, 0, codec.BitshuffleLZ4) }

// BitshuffleZstd is [BitshuffleLZ4] with the compressor and the levels of [Zstd].
func BitshuffleZstd(level int) DatasetOption {
	return compressor(checkLevel("zstd", level, 1, 22), codec.Bitshuffle, 0, codec.BitshuffleZstd, uint32(level))
}

// BloscLZ4 shuffles each chunk and compresses it with LZ4, in the format of Blosc 1.
// It needs no [Shuffle]. PyTables and pandas read it; other programs need a plugin.
func BloscLZ4() DatasetOption { return blosc(nil, 5, codec.BloscLZ4) }

// BloscZstd is [BloscLZ4] with Zstandard, at one of Blosc's levels, from 1 (fastest) to 9 (smallest).
func BloscZstd(level int) DatasetOption {
	return blosc(checkLevel("blosc", level, 1, 9), level, codec.BloscZstd)
}

// Filter adds the filter that is registered under id, with the parameters that
// h5py takes as compression_opts. Unless this package has an option for the filter,
// its plugin must be installed, or creating the dataset gives [errors.ErrUnsupported].
//
// Chunks go through [Shuffle], then each Filter in turn, the compressor, and [Checksum].
func Filter(id int, params ...uint32) DatasetOption {
	f := codec.Filter{ID: id, Params: append([]uint32{}, params...)}
	return func(o *datasetOptions) { o.Plugins = append(o.Plugins, f) }
}

// Shuffle stores the first byte of every element in a chunk, then the second, and
// so on. Most numbers then compress better, and faster.
func Shuffle() DatasetOption { return func(o *datasetOptions) { o.Shuffle = true } }

// Checksum stores a Fletcher-32 sum with each chunk, which every read checks.
// HDF5 refuses it for variable-length strings and sequences.
func Checksum() DatasetOption { return func(o *datasetOptions) { o.Checksum = true } }

// compressor returns an option that makes creating a dataset fail with err, unless that is nil.
func compressor(err error, id int, params ...uint32) DatasetOption {
	return func(o *datasetOptions) { o.Compressor, o.BadCompressor = &codec.Filter{ID: id, Params: params}, err }
}

func blosc(err error, level int, name uint32) DatasetOption {
	const byBytes = 1
	return compressor(err, codec.Blosc, 0, 0, 0, 0, uint32(level), byBytes, name)
}

func checkLevel(name string, level, least, most int) error {
	if level < least || level > most {
		return fmt.Errorf("the %s level %d is not from %d to %d", name, level, least, most)
	}
	return nil
}
