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
// A [File] stands for its root group, and owns every [Group], [Dataset] and
// [NamedType] opened through it. Close them in any order: the File closes those
// still open. One that is dropped while open is closed by the garbage collector,
// and logged as a leak. If [File.Close] returns nil, all that was written is
// in the file. Dataspaces, datatypes and property lists never reach the caller.
//
// Everything is safe for concurrent use, whether or not libhdf5 was built to
// be, and no lock is held while a callback or the body of a loop runs.
//
// # Values
//
// Attributes ([Object.SetAttr], [Attr]) and datasets ([WriteDataset],
// [ReadDataset]) share their types, which follow h5py:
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
// Reading converts from any byte order, width or padding, and checks each
// value: overflow, a dropped fraction and an integer with no exact float are
// errors. Narrowing a float rounds, but never to infinity. A compound's fields
// are matched by name, ignoring case if none matches exactly, and the struct
// may leave some out. An enumeration can be read as a number or as a name.
//
// Read into an interface, a value has the types above, and also:
//
//	HDF5                    Go
//	float16                 float32
//	enumeration, bitfield   its integer
//	opaque                  []byte
//	compound                map[string]any
//	dimensions, arrays      nested slices
//	null                    nil
//
// Such a value can be written back with its exact HDF5 type: see [Object.SetAttr]
// and [OfType]. [ReadSlice] reads numbers of an unknown type without an interface
// for each. A [Type] can also be made at run time, as by [EnumType].
//
// # Getting around
//
// [Container.Children], [Container.Links] and [Object.Attrs] are iterators,
// and [Container.Walk] visits a whole tree, cycles or not. [SaveAttrs] and
// [LoadAttrs] keep a struct as a set of attributes.
//
// # Errors and limits
//
// Failures are of type [*Error], and libhdf5 prints nothing. A change that the
// disk has no room for is refused before it can damage the file. A read that
// would allocate more than [MaxRead] is refused too, and so is one that leads
// to another file, unless [AllowFolder] or [AllowExternal] is given.
//
// # Other code
//
// [Object.WithID] lends an object's raw id, and [AdoptFile] and [File.Adopt]
// take one over.
package hdf5x
