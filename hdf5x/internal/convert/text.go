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
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

var errNUL = errors.New("a string contains a NUL byte")

func (c compiler) text(t *dtype.Type, g reflect.Type) (*plan, error) {
	if g.Kind() != reflect.String {
		return nil, c.mismatch(t, g)
	}
	convert := decodeStrings
	switch fixed := t.Class == dtype.String; {
	case c.encode && fixed:
		convert = encodeFixedStrings
	case c.encode:
		convert = encodeStrings
	case fixed:
		convert = decodeFixedStrings
	}
	return &plan{fileSize: t.Size, mem: g, run: func(j *job, file, mem column, n int) error { return convert(j, t, file, mem, n) }}, nil
}

func encodeStrings(j *job, _ *dtype.Type, file, mem column, n int) error {
	for i := range n {
		s := *(*string)(mem.at(i))
		if strings.IndexByte(s, 0) >= 0 {
			return errNUL
		}
		b := j.pinned(len(s) + 1)
		copy(b, s)
		storePointer(file.at(i), b)
	}
	return nil
}

func encodeFixedStrings(_ *job, t *dtype.Type, file, mem column, n int) error {
	size, padded, spaces := t.Size, isPadded(t.Pad), t.Pad == dtype.SpacePad
	for i := range n {
		s, field := *(*string)(mem.at(i)), file.bytes(i, size)
		switch {
		case s == "":
		case s[len(s)-1] == 0 || !padded && strings.IndexByte(s, 0) >= 0:
			return errNUL
		case spaces && s[len(s)-1] == ' ':
			return fmt.Errorf("the space at the end of %.40q would be taken for padding", s)
		case len(s) > size:
			return fmt.Errorf("a string of %d bytes overflows %v", len(s), t)
		}
		for k := copy(field, s); spaces && k < size; k++ {
			field[k] = ' '
		}
	}
	return nil
}

// isPadded reports whether a fixed-length string ends where its padding starts, and
// not at the first NUL.
func isPadded(pad dtype.Pad) bool { return pad == dtype.NullPad || pad == dtype.SpacePad }

// IsText reports whether raw is one string, of type t.
func IsText(t *dtype.Type, raw []byte) bool {
	return len(raw) == t.Size && (t.Class == dtype.String || t.Class == dtype.VarString)
}

// Text decodes one string of up to limit bytes. It needs no plan.
func Text(t *dtype.Type, raw []byte, heap *gheap.Heap, limit store.Limit) (string, error) {
	if t.Class == dtype.String {
		raw = raw[:unpadded(t.Pad, raw)]
		if err := limit.Check(len(raw), 1); err != nil {
			return "", err
		}
		return string(raw), nil
	}
	if err := limit.Check(gheap.ID(raw).Len(), 1); err != nil {
		return "", err
	}
	objects := gheap.Cursor{Heap: heap}
	object, err := objects.Object(raw, 1)
	return string(beforeNUL(object)), err
}

// A few small strings or sequences share an allocation of about slabSize: far
// faster than one each, and one that is kept holds little else alive.
const slabSize = 4096

func decodeStrings(j *job, t *dtype.Type, file, mem column, n int) error {
	// Their lengths are at hand, so refuse before anything is loaded.
	size := 0
	for i := range n {
		size += gheap.ID(file.bytes(i, t.Size)).Len()
	}
	if err := j.spend(size, 1); err != nil {
		return err
	}
	var batch [64][]byte
	for done := 0; done < n; {
		count, size := 0, 0
		for ; count < len(batch) && done+count < n && size < slabSize; count++ {
			object, err := j.objects.Object(file.bytes(done+count, t.Size), 1)
			if err != nil {
				return err
			}
			batch[count] = beforeNUL(object)
			size += len(batch[count])
		}
		slab := make([]byte, 0, size)
		for i, text := range batch[:count] {
			slab = append(slab, text...)
			*(*string)(mem.at(done + i)) = asString(slab[len(slab)-len(text):])
		}
		done += count
	}
	return nil
}

// asString returns b, which must never change again, without copying it.
func asString(b []byte) string {
	if len(b) == 0 {
		return "" // which keeps nothing alive
	}
	return unsafe.String(&b[0], len(b))
}

// cString returns the bytes of the C string whose address is at p.
func cString(p unsafe.Pointer) []byte {
	p = loadPointer(p)
	n := 0
	for p != nil && *(*byte)(unsafe.Add(p, n)) != 0 {
		n++
	}
	return unsafe.Slice((*byte)(p), n)
}

func decodeFixedStrings(j *job, t *dtype.Type, file, mem column, n int) error {
	var lengths [256]int
	for done := 0; done < n; {
		count, size := 0, 0
		for ; count < len(lengths) && done+count < n && size < slabSize; count++ {
			lengths[count] = unpadded(t.Pad, file.bytes(done+count, t.Size))
			size += lengths[count]
		}
		// Fields that lie side by side, and are mostly text, take one copy.
		whole := file.stride == t.Size && count*t.Size <= 2*size
		if whole {
			size = count * t.Size
		}
		if err := j.spend(size, 1); err != nil {
			return err
		}
		if whole {
			slab := string(file.bytes(done, size))
			for i, length := range lengths[:count] {
				*(*string)(mem.at(done + i)) = slab[i*t.Size:][:length]
			}
		} else {
			slab := make([]byte, 0, size)
			for i, length := range lengths[:count] {
				slab = append(slab, file.bytes(done+i, length)...)
				*(*string)(mem.at(done + i)) = asString(slab[len(slab)-length:])
			}
		}
		done += count
	}
	return nil
}

// unpadded returns the length of the text in a field.
func unpadded(pad dtype.Pad, field []byte) int {
	if !isPadded(pad) {
		return len(beforeNUL(field)) // most "terminated" strings in real files fill their field
	}
	n := len(field)
	for n > 0 && (field[n-1] == 0 || field[n-1] == ' ' && pad == dtype.SpacePad) {
		n--
	}
	return n
}

func beforeNUL(text []byte) []byte {
	if end := bytes.IndexByte(text, 0); end >= 0 {
		return text[:end]
	}
	return text
}
