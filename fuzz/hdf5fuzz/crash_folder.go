package hdf5fuzz

import (
	"errors"
	"hash/maphash"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"unique"
)

// sectorSize is what a disk writes whole or not at all.
const sectorSize = 512

// A sector is stored once, however many copies of a file have it.
type sector = unique.Handle[[sectorSize]byte]

var zeroSector = unique.Make([sectorSize]byte{})

// contents are the bytes of a file at one instant. They never change.
type contents struct {
	size    int
	sectors []sector
}

// contentsOf makes contents of p, which are probably much like before.
func contentsOf(p []byte, before contents) contents {
	c := contents{len(p), make([]sector, 0, len(p)/sectorSize+1)}
	for part := range slices.Chunk(p, sectorSize) {
		var bytes [sectorSize]byte
		copy(bytes[:], part)
		s := before.sector(len(c.sectors))
		if s.Value() != bytes {
			s = unique.Make(bytes)
		}
		c.sectors = append(c.sectors, s)
	}
	return c
}

func (c contents) sector(i int) sector {
	if i < len(c.sectors) {
		return c.sectors[i]
	}
	return zeroSector
}

func (c contents) equal(d contents) bool {
	return c.size == d.size && slices.Equal(c.sectors, d.sectors)
}

// mix returns contents of the given size, with the sectors that pick chooses.
func mix(size int, pick func(i int) sector) contents {
	c := contents{size, make([]sector, (size+sectorSize-1)/sectorSize)}
	for i := range c.sectors {
		c.sectors[i] = pick(i)
	}
	return c
}

func (c contents) bytes() []byte {
	p := make([]byte, 0, len(c.sectors)*sectorSize)
	for _, s := range c.sectors {
		bytes := s.Value()
		p = append(p, bytes[:]...)
	}
	return p[:c.size]
}

// An inode is a file's identity, whatever its name.
type inode int

// What is not a regular file needs no identity, and has one of these instead.
const (
	noFile    inode = -1 - iota
	subfolder       // which may be empty
	symlink         // whose contents are its target
)

// A folder is a tree of files at one instant, by relative path.
type folder map[string]entry

type entry struct {
	inode inode
	contents
}

var digestSeed = maphash.MakeSeed()

func (f folder) digest() uint64 {
	var h maphash.Hash
	h.SetSeed(digestSeed)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		maphash.WriteComparable(&h, name)
		maphash.WriteComparable(&h, f[name].size)
		for _, s := range f[name].sectors {
			maphash.WriteComparable(&h, s)
		}
	}
	return h.Sum64()
}

// keepIdentities gives f's files the inodes that they have in the original,
// of which f is a copy.
func (f folder) keepIdentities(original folder) {
	for name, e := range f {
		f[name] = entry{original[name].inode, e.contents}
	}
}

// writeTo makes dir hold just the files of f.
func (f folder) writeTo(dir string) error {
	err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700))
	for name, e := range f {
		path := filepath.Join(dir, name)
		switch err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); e.inode {
		case subfolder:
			err = errors.Join(err, os.MkdirAll(path, 0o700))
		case symlink:
			err = errors.Join(err, os.Symlink(string(e.bytes()), path))
		default:
			err = errors.Join(err, os.WriteFile(path, e.bytes(), 0o600))
		}
	}
	return err
}
