package disk

import (
	"hash/maphash"
	"os"
	"sync"
	"syscall"
)

// An Identity is a number that is the same for every open of one file, and in practice
// for no other file. The zero value is ready. Few programs need the number, so it is
// worked out on first use.
//
// An inode number is not enough, since a new file may get that of a removed one. So each
// system has a fingerprint function, which adds what tells those apart. Where nothing
// does, every open counts as a file of its own.
type Identity struct {
	once   sync.Once
	number uint64
}

// Of returns the identity of f, which must be open, and the same at every call.
// A nil f stands for a file that is like no other.
func (id *Identity) Of(f *File) uint64 {
	id.once.Do(func() {
		switch {
		case f == nil:
			id.number = serials.Add(1)
		case f.fd == nil:
			id.number = f.serial
		default:
			id.number = identify(f.fd.File, f.serial)
		}
	})
	return id.number
}

// SetByPath makes id that of the file at path, if there is one. It is for a file
// that something else has open.
func (id *Identity) SetByPath(path string) {
	if f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
		defer f.Close()
		id.once.Do(func() { id.number = identify(f, serials.Add(1)) })
	}
}

var identitySeed = maphash.MakeSeed()

func identify(f *os.File, otherwise uint64) uint64 {
	if mark, ok := fingerprint(f); ok {
		return maphash.String(identitySeed, mark)
	}
	return otherwise
}
