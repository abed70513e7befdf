package format

import (
	"errors"
	"slices"
)

const fileSignature = "\x89HDF\r\n\x1a\n"

// The flags that a writer sets in a superblock of version 3.
const (
	openForWriting = 1
	openForSWMR    = 4
)

// ErrNotHDF5 reports a file that has no superblock.
var ErrNotHDF5 = errors.New("not an HDF5 file")

var errUnfinished = errors.New("a writer has the file open, or did not close it; `h5clear -s` lifts that mark")

// findSuperblock returns the superblock's offset, which is the size of the user block.
func (f *File) findSuperblock() (uint64, error) {
	for offset := uint64(0); f.holds(offset, uint64(len(fileSignature))); offset = max(2*offset, 512) {
		c := f.view(place{"superblock", offset}, uint64(len(fileSignature)))
		if c.err != nil || string(c.rest) == fileSignature {
			return offset, c.err
		}
	}
	return 0, ErrNotHDF5
}

// readSuperblock sets the file's widths, base and root.
func (f *File) readSuperblock() error {
	offset, err := f.findSuperblock()
	if err != nil {
		return err
	}
	const largest = 256 // with addresses of 32 bytes
	at := place{"superblock", offset}
	c := f.peek(at, largest)
	whole := len(c.rest)
	c.signature(fileSignature)
	version := c.version(0, 3)
	if version < 2 {
		c.take(4) // the versions of parts that have only had one
	}
	c.addressSize, c.lengthSize = c.u8(), c.u8()
	known := []int{2, 4, 8, 16, 32}
	if !c.require(slices.Contains(known, c.addressSize) && slices.Contains(known, c.lengthSize), "addresses or lengths have an impossible width") {
		return c.err
	}
	f.widths = c.widths

	flags, extension, driver := 0, uint64(undefined), uint64(undefined)
	var base, end uint64
	if version < 2 {
		c.take(9 + 4*version) // the ranks of B-trees, which their nodes imply, and unused flags
		base, _, end, driver = c.address(), c.address(), c.address(), c.address()
		_, f.root = c.length(), c.address()
	} else {
		flags = c.u8()
		base, extension, end, f.root = c.address(), c.address(), c.address(), c.address()
		if c.err == nil {
			f.allowsSWMR = version == 3
			f.live = f.allowsSWMR && flags&openForSWMR != 0
			_, c.err = f.verified(at, fileSignature, uint64(whole-len(c.rest)+checksumSize))
		}
	}
	switch {
	case !c.require(base <= end, "the file ends before it starts"):
		return c.err
	case version == 3 && flags&openForWriting != 0 && !f.live:
		return errUnfinished
	case driver != undefined:
		return errManyFiles
	case !f.live && !f.holds(offset, end-base):
		return at.damagedf("the file is truncated: it has %d of %d bytes", f.size.Load(), sum(offset, end-base))
	}
	f.hasTail = f.size.Load() > sum(offset, end-base)
	// Addresses count from the superblock, even if a tool has moved it and left base as it was.
	if f.base = offset; offset != 0 {
		f.size.Store(f.size.Load() - offset)
		f.generation = f.generations.Add(1)
	}
	if extension == undefined {
		return nil
	}
	return f.readExtension(extension)
}

var errManyFiles = unsupported("the file is one of several that the family or multi driver wrote")

// readExtension reads the messages that did not fit the superblock.
func (f *File) readExtension(address uint64) error {
	h, err := f.header(address)
	switch f.extension = h; {
	case err != nil:
		return err
	case h.find(driverInfoMessage) != nil:
		return errManyFiles
	}
	if m := h.find(cacheImageMessage); m != nil {
		if err := f.readCacheImage(h.body(m)); err != nil {
			return err
		}
	}
	if m := h.find(sharedTableMessage); m != nil {
		return f.readSharedTable(h.body(m))
	}
	return nil
}
