package convert

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unsafe"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
)

var errNUL = errors.New("a string contains a NUL byte")

func (c compiler) text(t *dtype.Type, g reflect.Type) (*plan, error) {
	if g.Kind() != reflect.String {
		return nil, c.mismatch(t, g)
	}
	return &plan{fileSize: t.Size, mem: g, run: func(j *job, file, mem column, n int) error {
		if j.encode {
			return encodeStrings(j, t, file, mem, n)
		}
		return decodeStrings(j, t, file, mem, n)
	}}, nil
}

func encodeStrings(j *job, t *dtype.Type, file, mem column, n int) error {
	for i := range n {
		s := *(*string)(mem.at(i))
		switch {
		case strings.IndexByte(s, 0) >= 0:
			return errNUL
		case t.Class == dtype.VarString:
			b := j.pinned(len(s) + 1)
			copy(b, s)
			storePointer(file.at(i), b)
		case len(s) > t.Size:
			return fmt.Errorf("a string of %d bytes overflows %v", len(s), t)
		default:
			field := file.bytes(i, t.Size)
			for k := copy(field, s); t.Pad == dtype.SpacePad && k < len(field); k++ {
				field[k] = ' '
			}
		}
	}
	return nil
}

// A few small strings or sequences share an allocation of about slabSize: far
// faster than one each, and one that is kept holds little else alive.
const slabSize = 4096

func decodeStrings(j *job, t *dtype.Type, file, mem column, n int) error {
	var batch [64][]byte
	if t.InHeap {
		// Their lengths are at hand, so refuse before anything is loaded.
		size := 0
		for i := range n {
			size += (*gheap.ID)(file.at(i)).Len()
		}
		if err := j.spend(size, 1); err != nil {
			return err
		}
	}
	for done := 0; done < n; {
		count, size := 0, 0
		for ; count < len(batch) && done+count < n && size < slabSize; count++ {
			if p := file.at(done + count); !t.InHeap {
				batch[count] = storedText(t, p)
			} else if object, err := j.objects.Object((*gheap.ID)(p), 1); err != nil {
				return err
			} else {
				batch[count] = beforeNUL(object)
			}
			size += len(batch[count])
		}
		if !t.InHeap {
			if err := j.spend(size, 1); err != nil {
				return err
			}
		}
		var slab strings.Builder
		slab.Grow(size)
		for i, text := range batch[:count] {
			start := slab.Len()
			slab.Write(text)
			*(*string)(mem.at(done + i)) = slab.String()[start:]
		}
		done += count
	}
	return nil
}

// storedText returns the bytes of the string at p, without its padding.
func storedText(t *dtype.Type, p unsafe.Pointer) []byte {
	if t.Class == dtype.VarString {
		p = loadPointer(p)
		n := 0
		for p != nil && *(*byte)(unsafe.Add(p, n)) != 0 {
			n++
		}
		return unsafe.Slice((*byte)(p), n)
	}
	field := unsafe.Slice((*byte)(p), t.Size)
	switch t.Pad {
	case dtype.NullPad:
		return bytes.TrimRight(field, "\x00")
	case dtype.SpacePad:
		return bytes.TrimRight(field, " \x00")
	}
	return beforeNUL(field) // most "terminated" strings in real files fill their field
}

func beforeNUL(text []byte) []byte {
	if end := bytes.IndexByte(text, 0); end >= 0 {
		return text[:end]
	}
	return text
}
