package hdf5x_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/hdf5x"
)

// Before 1.14.4, libhdf5 on its own loses the first of these, and fails on the second.
func TestStringsDeepInAStructAreKept(t *testing.T) {
	type item struct {
		N    int16
		Name string
	}
	type row struct {
		Pair [2]item
		List []item
	}
	long := row{[2]item{{1, "a"}, {2, "b"}}, []item{{3, "c"}, {4, "d"}, {5, "e"}}}
	short := row{[2]item{{6, "f"}, {7, "g"}}, []item{{8, "h"}}}
	f := newFile(t)
	d := must(hdf5x.CreateDataset[row](f, "rows", hdf5x.Shape(3)))
	for _, rows := range [][]row{{long, long, short}, {short, long, short}} {
		check(t, errors.Join(hdf5x.Write(d, rows, nil, nil), f.SetAttr("rows", rows)))
		wantEqual(t, must(hdf5x.Read[row](d, nil, nil)), rows)
		wantEqual(t, must(hdf5x.Attr[[]row](f, "rows")), rows)
	}
	h5pyCheck(t, f, `assert [[item["Name"] for item in pair] for pair in f["rows"]["Pair"]] == [[b"f", b"g"], [b"a", b"b"], [b"f", b"g"]]`)
}

// Each file is written twice, after other bytes have passed through libhdf5's buffers.
func TestRandomTypesKeepTheirValuesAndNothingElse(t *testing.T) {
	for seed := range uint64(36) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			var images [2][]byte
			for i, secret := range []string{"Q", "W"} {
				other := closing(t, must(hdf5x.CreateInMemory()))
				type row struct{ A, B string }
				rows := slices.Repeat([]row{{strings.Repeat(secret, 99), secret}}, 50)
				check(t, errors.Join(hdf5x.WriteDataset(other, "d", rows, hdf5x.Chunks(7)), other.SetAttr("a", rows), other.Close()))
				images[i] = writeRandomType(t, rand.New(rand.NewPCG(seed, 1)))
			}
			if !bytes.Equal(images[0], images[1]) {
				t.Error("the same calls wrote different bytes")
			}
		})
	}
}

// writeRandomType stores values in several ways, checks them, and returns the file.
func writeRandomType(t *testing.T, random *rand.Rand) []byte {
	f := closing(t, must(hdf5x.CreateInMemory()))
	typ, next := randomType(random, 3)
	values := make([]any, 9)
	for i := range values {
		values[i] = next()
	}
	reversed := slices.Clone(values)
	slices.Reverse(reversed)
	d := must(hdf5x.CreateDataset[any](f, "changed", hdf5x.OfType(typ), hdf5x.Chunks(4)))
	check(t, errors.Join(
		hdf5x.WriteDataset(f, "whole", values, hdf5x.OfType(typ)),
		hdf5x.Append(d, reversed), hdf5x.Write(d, values, nil, nil), d.Resize(3), hdf5x.Append(d, values[3:]),
		f.SetAttr("a", hdf5x.As(typ, reversed)), f.SetAttr("a", hdf5x.As(typ, values)),
	))
	image := must(f.Bytes())
	parsed, copied := closing(t, must(hdf5x.OpenReaderAt(bytes.NewReader(image), int64(len(image))))), closing(t, must(hdf5x.CreateInMemory()))
	check(t, copied.Copy(parsed, "/"))
	for _, f := range []*hdf5x.File{f, parsed, copied} {
		var attr []any
		for _, v := range reflect.ValueOf(must(hdf5x.Attr[any](f, "a"))).Seq2() {
			attr = append(attr, v.Interface())
		}
		for _, got := range [][]any{attr, must(hdf5x.ReadDataset[any](f, "whole")), must(hdf5x.ReadDataset[any](f, "changed"))} {
			wantEqual(t, got, values)
		}
		if got := must(f.AttrInfo("a")).Type; !got.Equal(typ) {
			t.Errorf("stored %v as %v", typ, got)
		}
	}
	return image
}

// randomType returns a type nested up to depth deep, and a source of its values as Read[any] gives them.
func randomType(random *rand.Rand, depth int) (hdf5x.Type, func() any) {
	text := func() any { return "some text"[:random.IntN(5)] }
	if depth == 0 || random.IntN(5) == 0 {
		switch random.IntN(6) {
		case 0:
			return hdf5x.TypeFor[int16]().WithByteOrder(binary.BigEndian), func() any { return int16(random.Int()) }
		case 1:
			return hdf5x.TypeFor[hdf5x.LongDouble](), func() any { return hdf5x.LongDouble(random.Float64()) }
		case 2:
			return hdf5x.FixedStringType(7, hdf5x.Padding(random.IntN(3))), text
		}
		return hdf5x.TypeFor[string](), text
	}
	elem, next := randomType(random, depth-1)
	list := func(n int) any {
		s := reflect.MakeSlice(reflect.SliceOf(elem.GoType()), n, n)
		for i := range n {
			s.Index(i).Set(reflect.ValueOf(next()))
		}
		return s.Interface()
	}
	switch random.IntN(4) {
	case 0:
		return hdf5x.ArrayType(elem, 2), func() any { return list(2) }
	case 1:
		return hdf5x.SequenceType(elem), func() any { return list(random.IntN(4)) }
	}
	// The fields have gaps around them, and the second comes first.
	second, nextSecond := randomType(random, depth-1)
	pair, gap := hdf5x.CompoundType(hdf5x.Field{Name: "a", Type: elem}, hdf5x.Field{Name: "b", Type: second}), random.IntN(9)
	return pair.WithOffsets(pair.Size()+3*gap, second.Size()+2*gap, gap), func() any { return map[string]any{"a": next(), "b": nextSecond()} }
}
