package format

import "github.com/safehandle/safehandle/hdf5x/internal/store"

// readMappings decodes the object of the global heap that describes a virtual dataset.
func (f *File) readMappings(address uint64, index int) (mappings []store.Mapping, err error) {
	// Since HDF5 2 a mapping may take its names from an earlier one.
	const sharesFile, sharesDataset, ownFile = 1, 2, 4
	const mappingBytes = 1024 // with the slices that it outgrows
	c := f.globalObject("virtual mapping in the global heap", address, index)
	c.require(c.err != nil || f.sealed(c.rest), "its checksum is wrong")
	version, n := c.version(0, 1), c.length()
	earlier := func() store.Mapping {
		if i := c.length(); c.require(i < uint64(len(mappings)), "it takes a name from a later mapping") {
			return mappings[i]
		}
		return store.Mapping{}
	}
	for spent := (budget{file: f}); n > 0 && c.err == nil; n-- {
		var m store.Mapping
		flags := c.uint(version)
		c.require(flags <= sharesFile|sharesDataset|ownFile, "it has unknown flags")
		switch {
		case flags&ownFile != 0:
			m.File = "."
		case flags&sharesFile != 0:
			m.File = earlier().File
		default:
			m.File = c.terminated()
		}
		if flags&sharesDataset != 0 {
			m.Dataset = earlier().Dataset
		} else {
			m.Dataset = c.terminated()
		}
		m.From, m.To = decodeSelection(&c, &spent), decodeSelection(&c, &spent)
		c.fail(spent.keep(c.place, mappingBytes))
		mappings = append(mappings, m)
	}
	return mappings, c.err
}
