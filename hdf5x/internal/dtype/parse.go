package dtype

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/safehandle/safehandle/hdf5x/internal/memo"
)

// MaxDepth is how deeply types may nest. An array counts as four levels.
const MaxDepth = 64

// MaxRank is the most dimensions that HDF5 allows.
const MaxRank = 32

// header precedes the message: its kind, and the version of the encoding.
const header = "\x03\x00"

// An encoding is a datatype message, and how wide an address is in the file
// that has it. That is zero for a type in memory.
type encoding struct {
	message     string
	addressSize int
}

var parsed memo.Map[encoding, *Type]

// Parse decodes the output of H5Tencode, and checks that every part of the
// type lies within it. Equal input usually gives the same pointer.
func Parse(b []byte) (*Type, error) {
	message, ok := bytes.CutPrefix(b, []byte(header))
	if !ok {
		return nil, errors.New("unknown encoding of a datatype")
	}
	return ParseStored(message, 0)
}

// ParseStored is Parse for a datatype message of a file whose addresses take
// addressSize bytes. Strings and sequences are InHeap.
func ParseStored(message []byte, addressSize int) (*Type, error) {
	parse := func() (encoding, *Type, error) {
		p := parser{rest: message, addressSize: addressSize}
		t := p.datatype(0)
		if p.err != nil {
			return encoding{}, nil, p.err
		}
		t.encoded = t.Encode()
		return encoding{string(message), addressSize}, t, nil
	}
	const mostRemembered = 16 << 10 // the memo counts types, not bytes
	if len(message) > mostRemembered {
		_, t, err := parse()
		return t, err
	}
	return parsed.Get(encoding{unsafe.String(unsafe.SliceData(message), len(message)), addressSize}, parse)
}

// A parser yields zeros after its first error.
type parser struct {
	rest        []byte
	addressSize int
	err         error
}

func (p *parser) require(ok bool, problem string) {
	if !ok && p.err == nil {
		p.err = fmt.Errorf("invalid datatype: %s", problem)
	}
}

func (p *parser) take(n int) []byte {
	p.require(n <= len(p.rest), "it is cut short")
	if p.err != nil {
		return nil
	}
	b := p.rest[:n]
	p.rest = p.rest[n:]
	return b
}

func (p *parser) uint(size int) (v int) {
	for i, b := range p.take(size) {
		v |= int(b) << (8 * i)
	}
	return v
}

// name reads a terminated string, which versions before 3 pad to 8 bytes.
func (p *parser) name(version int) string {
	name, _, _ := bytes.Cut(p.rest, []byte{0})
	if version < 3 {
		p.take((len(name) + 8) &^ 7)
	} else {
		p.take(len(name) + 1)
	}
	return string(name)
}

func (p *parser) datatype(depth int) *Type {
	p.require(depth <= MaxDepth, "it is nested too deeply")
	first, flags := p.uint(1), p.uint(3)
	t := &Type{Class: Class(first & 15), Size: p.uint(4)}
	version := first >> 4
	p.require(1 <= version && version <= 5, "it has an unknown version")
	p.require(t.Size > 0, "it has no size")
	if p.err != nil {
		return t
	}
	switch t.Class {
	case Integer, Float, Time, Bitfield:
		p.number(t, flags)
	case String:
		t.Pad, t.UTF8 = Pad(flags&15), flags>>4&15 == 1
	case Opaque:
		tag, _, _ := bytes.Cut(p.take(flags&255), []byte{0})
		t.Tag = string(tag)
	case Compound:
		p.compound(t, flags&0xffff, version, depth)
	case Reference:
		t.Ref = RefKind(flags & 15)
		p.require(t.Ref != ObjectRef || t.Size == ObjectRefSize || t.Size == p.addressSize, "a reference has the wrong size")
		p.require(t.Ref != RegionRef || t.Size == RegionRefSize || p.addressSize > 0 && t.Size == p.addressSize+4, "a reference has the wrong size")
		p.require(!t.IsNewReference() || t.Size == NewRefSize || p.addressSize > 0, "a reference has the wrong size")
	case Enum:
		p.enum(t, flags&0xffff, version, depth)
	case Sequence:
		t.Base = p.datatype(depth + 1)
		size := SequenceSize
		if flags&15 == 1 {
			t.Class, t.char, t.Base, size = VarString, t.Base, nil, PointerSize
			p.require(t.char.Size == 1, "a string's characters are not bytes")
			if p.err == nil && t.char.Equal(Int(1, false)) {
				t.char = nil
			}
			t.Pad, t.UTF8 = Pad(flags>>4&15), flags>>8&15 == 1
		}
		if t.InHeap = p.addressSize > 0; t.InHeap {
			size = 4 + p.addressSize + 4
		}
		p.require(flags&15 <= 1 && t.Size == size, "a variable-length type has the wrong size or kind")
	case Array:
		p.array(t, version, depth)
	case nativeComplex:
		part := p.datatype(depth + 1)
		p.require(flags&7 == 1 && part.Class == Float && t.Size == 2*part.Size, "unknown form of complex number")
		t = Complex(part)
		t.NativeComplex = true
	default:
		p.require(false, "unknown class")
	}
	return t
}

func (p *parser) number(t *Type, flags int) {
	t.BigEndian, t.spare = flags&1 != 0, flags&0b110
	t.Signed = t.Class == Time || t.Class == Integer && flags&8 != 0
	if t.Class != Time {
		t.Offset = p.uint(2)
	}
	t.Precision = p.uint(2)
	p.require(t.Precision > 0 && t.Offset+t.Precision <= 8*t.Size, "a number's bits lie outside it")
	if t.Class != Float {
		return
	}
	f := FloatFormat{SignPos: flags >> 8 & 255, Explicit: flags>>4&3 != 2, VAX: flags&0x40 != 0}
	f.ExpPos, f.ExpBits, f.MantPos, f.MantBits, f.Bias = p.uint(1), p.uint(1), p.uint(1), p.uint(1), p.uint(4)
	p.require(f.ExpBits > 0 && f.MantBits > 0 && max(f.SignPos+1, f.ExpPos+f.ExpBits, f.MantPos+f.MantBits) <= 8*t.Size,
		"a float's parts lie outside it")
	t.Format, t.spare = f, flags&0b11110
}

// offsetSize is the width of a field's offset from version 3 on.
func offsetSize(compoundSize int) int { return (bits.Len(uint(compoundSize)) + 7) / 8 }

func (p *parser) compound(t *Type, n, version, depth int) {
	for i := 0; i < n && p.err == nil; i++ {
		f := Field{Name: p.name(version)}
		if version < 3 {
			f.Offset = p.uint(4)
		} else {
			f.Offset = p.uint(offsetSize(t.Size))
		}
		if version == 1 {
			f.Type = p.oldField(depth + 1)
		} else {
			f.Type = p.datatype(depth + 1)
		}
		t.Fields = append(t.Fields, f)
	}
	// A field that overlapped a string would let the file choose a pointer.
	end := 0
	for _, f := range slices.SortedFunc(slices.Values(t.Fields), func(a, b Field) int { return cmp.Compare(a.Offset, b.Offset) }) {
		p.require(f.Offset >= end, "fields overlap")
		end = f.Offset + f.Type.Size
	}
	p.require(end <= t.Size, "a field lies outside its compound")
}

// oldField reads the type of a field that has dimensions of its own, as it
// could before there were array types.
func (p *parser) oldField(depth int) *Type {
	const mostDims = 4
	rank := p.uint(1)
	p.take(11) // a permutation that was never implemented
	dims := []int{p.uint(4), p.uint(4), p.uint(4), p.uint(4)}
	p.require(rank <= mostDims, "an array has an impossible rank")
	if rank == 0 || p.err != nil {
		return p.datatype(depth)
	}
	t := &Type{Class: Array, Dims: dims[:rank], Base: p.datatype(depth + 4)}
	size := uint64(t.Base.Size)
	for _, d := range t.Dims {
		size *= uint64(d)
		p.require(size > 0 && size <= math.MaxUint32, "an array has an impossible size")
	}
	t.Size = int(size)
	return t
}

func (p *parser) enum(t *Type, n, version, depth int) {
	t.Base = p.datatype(depth + 1)
	p.require(t.Base.Class == Integer && t.Base.Size == t.Size, "an enumeration is not based on an integer of its size")
	for i := 0; i < n && p.err == nil; i++ {
		t.Members = append(t.Members, Member{Name: p.name(version)})
	}
	for i := range t.Members {
		t.Members[i].Value = bytes.Clone(p.take(t.Size))
	}
}

func (p *parser) array(t *Type, version, depth int) {
	rank := p.uint(1)
	p.require(rank > 0 && rank <= MaxRank, "an array has an impossible rank")
	if version < 3 {
		p.take(3)
	}
	elemSize := t.Size
	for range rank {
		d := p.uint(4)
		p.require(d > 0 && elemSize%d == 0, "an array's dimensions contradict its size")
		if p.err != nil {
			return
		}
		t.Dims, elemSize = append(t.Dims, d), elemSize/d
	}
	if version < 3 {
		p.take(4 * rank) // a permutation that was never implemented
	}
	// The time that libhdf5 takes to compare types doubles with each array.
	t.Base = p.datatype(depth + 4)
	p.require(t.Base.Size == elemSize, "an array's dimensions contradict its size")
}
