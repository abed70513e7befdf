// Package hdf5x reads and writes HDF5 files, with nothing to leak and no way to
// use an object after it is closed.
//
//	f, err := hdf5x.Create("run.h5", hdf5x.Overwrite())
//	if err != nil {
//		return err
//	}
//	defer f.Discard() // keeps the old file, unless Close is reached
//	if err := f.SetAttr("steps", 100); err != nil {
//		return err
//	}
//	if err := hdf5x.WriteDataset(f, "fields/energy", energy); err != nil {
//		return err
//	}
//	return f.Close()
//
// [Open] and [OpenReaderAt] read in Go, work without cgo, and are safe on files
// from strangers. Writing needs cgo, and libhdf5 1.10.5 or later where pkg-config
// can find it.
//
// # Files and objects
//
// A [File] also serves as its root group. It owns every [Group], [Dataset] and
// [NamedType] that is opened through it. You can close them in any order, because
// closing the File closes any that are still open. If [File.Close] returns nil,
// everything that was written is in the file. There are no dataspaces, datatypes
// or property lists to close.
//
// Using a closed object gives an error that matches handle.ErrClosed, and so does
// using a nil or zero one. If an object is never closed, the garbage collector
// closes it and logs the leak.
//
// Everything is safe for concurrent use, even if libhdf5 is not thread-safe. No
// lock is held while a callback or the body of a loop runs.
//
// # Values
//
// Attributes ([File.SetAttr], [Attr]) and datasets ([WriteDataset],
// [ReadDataset]) store Go values in the same way, which matches h5py:
//
//	Go                      HDF5
//	integers, floats        the same, little-endian
//	LongDouble              x87 extended float
//	bool                    an enumeration of FALSE and TRUE
//	complex64, complex128   a compound of r and i
//	string                  variable-length UTF-8
//	FixedString             fixed-length, padded with NULs
//	struct                  a compound of its exported fields, with no padding
//	array in a struct       an array type
//	slice in a struct       a variable-length sequence
//	Ref, RegionRef          object and region references
//
// A field's tag can rename it, leave it out, or give its strings a fixed length:
//
//	Mass  float64 `h5:"mass"`
//	Cache []byte  `h5:"-"`
//	Code  string  `h5:"code,size=8"`
//
// Reading converts from any byte order, width or padding, and checks each value.
// It is an error if a number overflows, if a fraction would be dropped, or if an
// integer has no exact float. A float is rounded to fit a narrower one, but never
// to infinity.
//
// A compound's fields are matched to a struct's by name, ignoring case if none
// matches exactly. The struct may leave some fields out. An enumeration can be
// read as a number or as a name.
//
// When a value is read into an interface, it gets the Go type from the table above,
// or from this one:
//
//	HDF5                    Go
//	float16                 float32
//	long double             LongDouble, or ExactFloat if that would round it
//	enumeration, bitfield   its integer
//	opaque                  []byte
//	compound                map[string]any
//	dimensions, arrays      nested slices
//	null                    nil
//
// Such a value can be written back with its exact HDF5 type: see [File.SetAttr]
// and [OfType]. [ReadSlice] reads numbers of an unknown type into a plain slice.
// You can also make a [Type] at run time, with functions such as [EnumType].
//
// # Listing a file
//
// [Group.Children], [Group.Links] and [Group.Attrs] are iterators. [Group.Walk]
// visits a whole tree, even one with cycles. [SaveAttrs] and [LoadAttrs] store
// a struct as a set of attributes.
//
// # Errors and limits
//
// Failures are of type [*Error], and libhdf5 prints nothing. If the disk has no
// room for a change, the change is refused before it can damage the file.
//
// A read is refused if it would allocate more than [MaxRead]. It is also refused if
// it leads to another file, unless [AllowFolder] or [AllowExternal] was given.
//
// # Calling libhdf5 yourself
//
// [File.WithID] lends you an object's raw id. [AdoptFile] and [File.Adopt] take
// over an id that other code has opened.
package hdf5x
