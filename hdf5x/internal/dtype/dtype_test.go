package dtype

import (
	"reflect"
	"strings"
	"testing"
)

func samples() []*Type {
	text := &Type{Class: VarString, Size: PointerSize, UTF8: true}
	return []*Type{
		Int(2, true), Real(16, X87), Bool(), Complex(Real(4, IEEE32)), text,
		{Class: Time, Size: 4, Signed: true, BigEndian: true, Precision: 32},
		{Class: Bitfield, Size: 2, Offset: 1, Precision: 9},
		{Class: String, Size: 6, Pad: SpacePad},
		{Class: Opaque, Size: 3, Tag: "a tag"},
		{Class: Reference, Size: RegionRefSize, Ref: RegionRef},
		{Class: Sequence, Size: SequenceSize, Base: text},
		{Class: Compound, Size: 300, Fields: []Field{
			{"late", 290, text},
			{"grid", 1, &Type{Class: Array, Size: 6, Dims: []int{2, 3}, Base: Int(1, false)}},
		}},
	}
}

func TestParseInvertsEncode(t *testing.T) {
	for _, sample := range samples() {
		want := new(*sample) // samples share parts
		encoded := want.Encode()
		want.encoded = encoded
		if got, err := Parse(encoded); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v, %v; want %#v", got, err, want)
		}
		for n := range encoded {
			if got, err := Parse(encoded[:n]); err == nil {
				t.Errorf("the first %d bytes of %v parse as %v", n, want, got)
			}
		}
	}
}

func TestParseRefusesPartsOutsideTheType(t *testing.T) {
	text := &Type{Class: VarString, Size: PointerSize}
	deep := Int(1, true)
	for range MaxDepth + 1 {
		deep = &Type{Class: Compound, Size: 1, Fields: []Field{{"in", 0, deep}}}
	}
	for want, bad := range map[string]*Type{
		"bits lie outside":  {Class: Integer, Size: 1, Offset: 1, Precision: 8},
		"parts lie outside": {Class: Float, Size: 4, Precision: 32, Format: IEEE64},
		"field lies":        {Class: Compound, Size: 4, Fields: []Field{{"a", 1, Int(4, true)}}},
		"overlap":           {Class: Compound, Size: 16, Fields: []Field{{"s", 4, text}, {"n", 0, Int(8, true)}}},
		"contradict":        {Class: Array, Size: 4, Dims: []int{4}, Base: Int(2, true)},
		"wrong size":        {Class: VarString, Size: 1},
		"no size":           {Class: String},
		"too deeply":        deep,
	} {
		if _, err := Parse(bad.Encode()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}

func TestParseNativeComplex(t *testing.T) {
	part := Real(8, IEEE64)
	encoded := append([]byte(header+"\x5b\x01\x00\x00\x10\x00\x00\x00"), part.Encode()[len(header):]...)
	if got, err := Parse(encoded); err != nil || got.String() != "complex128" || string(got.Encode()) != string(encoded) {
		t.Errorf("got %v, %v", got, err)
	}
}

// Whatever parses can be described, and survives being encoded again.
func FuzzParse(f *testing.F) {
	for _, t := range samples() {
		f.Add(t.Encode())
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		first, err := Parse(encoded)
		if err != nil {
			return
		}
		second, err := Parse(first.Encode())
		if err != nil || !reflect.DeepEqual(first, second) || first.String() == "" {
			t.Errorf("%#v came back as %#v, %v", first, second, err)
		}
	})
}
