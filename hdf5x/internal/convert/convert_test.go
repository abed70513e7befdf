package convert

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/x448/float16"
	"pgregory.net/rapid"
)

type (
	longDouble  float64
	exactFloat  struct{ ExactFloat }
	fixedString string
	ref         struct{ _ Ref }
	regionRef   struct{ _ RegionRef }
)

var codec = &Codec{
	LongDouble: reflect.TypeFor[longDouble](), FixedString: reflect.TypeFor[fixedString](),
	ExactFloat: reflect.TypeFor[exactFloat](), Ref: reflect.TypeFor[ref](), RegionRef: reflect.TypeFor[regionRef](),
}

func encode[T any](t *dtype.Type, values ...T) ([]byte, error) {
	e, err := codec.Encoder(t, reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	var buf Buffer
	defer buf.Release()
	err = Encode(e, &buf, values)
	return buf.Bytes, err
}

func decode[T any](t *dtype.Type, raw []byte) ([]T, error) {
	d, err := codec.Decoder(t, reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	values := make([]T, len(raw)/t.Size)
	var from Source
	var allowance atomic.Int64
	allowance.Store(1 << 20)
	from.Reset(noFile{}, gheap.NewPrivate(), &allowance)
	return values, Decode(d, values, raw, &from)
}

// Integers of any width, offset and order are checked against math/big.
func TestIntegersOfAnyLayout(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 16).Draw(t, "size")
		typ := dtype.Int(size, rapid.Bool().Draw(t, "signed"))
		typ.BigEndian = rapid.Bool().Draw(t, "big-endian")
		typ.Precision -= rapid.IntRange(0, 8*size-1).Draw(t, "unused")
		typ.Offset = rapid.IntRange(0, 8*size-typ.Precision).Draw(t, "offset")
		v := rapid.Int64().Draw(t, "value")

		modulus := new(big.Int).Lsh(big.NewInt(1), uint(typ.Precision))
		fits := v >= 0 && big.NewInt(v).BitLen() <= typ.Precision
		if typ.Signed {
			fits = big.NewInt(max(v, ^v)).BitLen() < typ.Precision
		}
		raw, err := encode(typ, slices.Repeat([]int64{v}, blockLen+1)...)
		if (err == nil) != fits {
			t.Fatalf("fits is %v, but the error is %v", fits, err)
		}
		if !fits {
			return
		}
		bits := new(big.Int).Mod(big.NewInt(v), modulus)
		want := bits.Lsh(bits, uint(typ.Offset)).FillBytes(make([]byte, size))
		if !typ.BigEndian {
			slices.Reverse(want)
		}
		back, err := decode[int64](typ, raw)
		if !bytes.Equal(raw, bytes.Repeat(want, blockLen+1)) || err != nil || back[blockLen] != v {
			t.Fatalf("stored % x, want % x; read back %v, %v", raw[:size], want, back, err)
		}
	})
}

// The one-pass conversions are checked against the general ones.
func TestWideningGivesWhatCheckingDoes(t *testing.T) {
	const n = 999
	raw := make([]byte, 8*n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(raw) // never fails
	pairs := 0
	for _, to := range goNumbers {
		for _, little := range goNumbers {
			for _, big := range []bool{false, true} {
				if to == nil || little == nil {
					continue
				}
				from := *little
				from.BigEndian = big
				widen := widenerFor(to, &from)
				if widen == nil {
					continue
				}
				pairs++
				got, want := make([]uint64, n), make([]uint64, n)
				widen(column{pointerTo(got), 8}, column{pointerTo(raw), 8}, n, big)
				err := convertNumbers(to, &from, column{pointerTo(want), 8}, column{pointerTo(raw), 8}, n, false)
				// Only the processor, in widening, makes a signalling NaN quiet.
				same := func(a, b uint64) bool { return a == b || to.Format == dtype.IEEE64 && a == b|0x7ff8<<48 }
				if err != nil || !slices.EqualFunc(got, want, same) {
					t.Errorf("%v as %v: the values differ, or: %v", &from, to, err)
				}
			}
		}
	}
	if pairs < 80 {
		t.Errorf("only %d pairs take one pass", pairs)
	}
}

func TestIntegersAndFloatsConvertOnlyExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64().Draw(t, "n") << rapid.IntRange(0, 63).Draw(t, "shift")
		want, accuracy := new(big.Float).SetInt64(n).Float32()
		got, err := decode[float32](dtype.Int(8, true), Bytes([]int64{n}))
		if (err == nil) != (accuracy == big.Exact) || err == nil && got[0] != want {
			t.Fatalf("%d as a float32: got %v, %v", n, got, err)
		}
		f := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{1 << 63, -1 << 63, 1 << 64, float64(n)})).Draw(t, "f")
		whole, accuracy := big.NewFloat(f).Int64()
		back, err := decode[int64](dtype.Real(8, dtype.IEEE64), Bytes([]float64{f}))
		if (err == nil) != (accuracy == big.Exact) || err == nil && back[0] != whole {
			t.Fatalf("%v as an int64: got %v, %v", f, back, err)
		}
	})
}

// The code for any format of float must agree with the hardware's own.
func TestGeneralFloatsRoundLikeTheHardware(t *testing.T) {
	padded := dtype.Real(5, dtype.IEEE32) // an odd size avoids the fast path
	rapid.Check(t, func(t *rapid.T) {
		for _, v := range []float64{
			math.Float64frombits(rapid.Uint64().Draw(t, "bits")),
			math.Ldexp(float64(rapid.Int64Range(-1<<26, 1<<26).Draw(t, "mantissa")), rapid.IntRange(-180, 110).Draw(t, "exponent")),
			math.Inf(-1), math.NaN(), math.Copysign(0, -1), math.MaxFloat32 * (1 + 0x1p-26), 0x1p-126 - 0x1p-160,
		} {
			same := func(a, b float64) bool {
				return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
			}
			raw, err := encode(dtype.Real(16, dtype.X87), v)
			if back, _ := decode[float64](dtype.Real(16, dtype.X87), raw); err != nil || !same(back[0], v) {
				t.Fatalf("%v came back from a long double as %v, %v", v, back, err)
			}
			want := float64(float32(v))
			raw, err = encode(padded, v)
			if overflows := math.IsInf(want, 0) && !math.IsInf(v, 0); overflows != (err != nil) {
				t.Fatalf("storing %v: %v", v, err)
			} else if overflows {
				continue
			}
			stored := float64(math.Float32frombits(binary.LittleEndian.Uint32(raw)))
			if back, err := decode[float64](padded, raw); err != nil || !same(stored, want) || !same(back[0], want) {
				t.Fatalf("%v was stored as %v and read as %v, %v; want %v", v, stored, back, err, want)
			}
		}
	})
}

// Whatever the format, the bits that an interface gets are the bits that it stores.
func TestAnyFloatIsWrittenBackBitForBit(t *testing.T) {
	every16 := make([]uint16, 1<<16)
	for i := range every16 {
		every16[i] = uint16(i)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, f := range []dtype.FloatFormat{
		dtype.IEEE16, dtype.IEEE32, dtype.IEEE64, dtype.X87,
		{SignPos: 15, ExpPos: 7, ExpBits: 8, MantBits: 7, Bias: 127},         // bfloat16
		{SignPos: 127, ExpPos: 112, ExpBits: 15, MantBits: 112, Bias: 16383}, // quadruple
		{SignPos: 31, ExpPos: 23, ExpBits: 8, MantBits: 23, Bias: 140},       // too small for a float32
		{SignPos: 63, ExpPos: 55, ExpBits: 8, MantBits: 55, Bias: 127},       // too fine for a float64
		{SignPos: 63, ExpPos: 48, ExpBits: 15, MantBits: 48, Bias: 16383},    // too large for one
	} {
		for _, bigEndian := range []bool{false, true} {
			typ := dtype.Real((f.SignPos+1)/8, f)
			typ.BigEndian = bigEndian
			raw := Bytes(every16)
			if typ.Size > 2 {
				raw = make([]byte, 3000*typ.Size)
				for value := range slices.Chunk(raw, typ.Size) {
					b := hardFloat(random, f)
					b.store(typ, value)
				}
			}
			values, err := decode[any](typ, raw)
			if err != nil {
				t.Fatalf("%+v: %v", f, err)
			}
			if back, err := encode(typ, values...); err != nil || !bytes.Equal(back, raw) {
				t.Errorf("%+v: the bits differ, or: %v", f, err)
			}
			exact, _ := decode[exactFloat](typ, raw)
			for i, v := range values[:3000] {
				if v := reflect.ValueOf(v); v.CanFloat() && !math.IsNaN(v.Float()) && exact[i].Big().Cmp(big.NewFloat(v.Float())) != 0 {
					t.Fatalf("%+v: %v was read as %v", f, exact[i].Big(), v)
				}
			}
		}
	}
}

// hardFloat favours NaNs, subnormals, the ends of a float64's range, and short mantissas.
func hardFloat(random *rand.Rand, f dtype.FloatFormat) (b bitString) {
	near := []int{0, f.Bias, f.Bias - 1022, f.Bias - 1074, f.Bias + 1023, 1<<f.ExpBits - 1}
	exp := min(max(near[random.IntN(len(near))]+random.IntN(9)-4, 0), 1<<f.ExpBits-1)
	b.put(f.SignPos, 1, random.Uint64())
	b.put(f.ExpPos, f.ExpBits, uint64(exp))
	for range random.IntN(4) {
		b.put(f.MantPos+random.IntN(fractionBits(f)), 1, 1)
	}
	if f.Explicit && exp != 0 {
		b.put(f.MantPos+fractionBits(f), 1, 1)
	}
	return b
}

func TestEveryFloat16IsStored(t *testing.T) {
	var values []float32
	var want []uint16
	for bits := range 1 << 16 {
		if h := float16.Frombits(uint16(bits)); !h.IsNaN() {
			values, want = append(values, h.Float32()), append(want, h.Bits())
		}
	}
	if raw, err := encode(dtype.Real(2, dtype.IEEE16), values...); err != nil || !bytes.Equal(raw, Bytes(want)) {
		t.Errorf("the bits differ, or: %v", err)
	}
	if _, err := encode(dtype.Real(2, dtype.IEEE16), 65520.0); err == nil {
		t.Error("65520 was rounded to infinity")
	}
}

func TestOnlyUnpaddedLayoutsAreDirect(t *testing.T) {
	type tight struct {
		A int32
		B [2]float32
	}
	type padded struct {
		A int8
		B int32
	}
	type hiding struct{ A, b int32 }
	for _, c := range []struct {
		value  any
		direct bool
	}{
		{0.0, true}, {1i, true}, {tight{}, true}, {[3]tight{}, true},
		{padded{}, false}, {hiding{b: 1}, false}, {longDouble(0), false}, {"", false}, {false, false},
	} {
		g := reflect.TypeOf(c.value)
		typ, err := codec.TypeOf(g)
		if err != nil {
			t.Fatal(err)
		}
		e, _ := codec.Encoder(typ, g)
		d, _ := codec.Decoder(typ.Stored(), g)
		if e.Direct != c.direct || d.Direct != c.direct {
			t.Errorf("%v: direct is %v to write and %v to read", g, e.Direct, d.Direct)
		}
	}
}

func TestWritingACompoundNeedsEveryField(t *testing.T) {
	pair := dtype.Complex(dtype.Real(4, dtype.IEEE32))
	if _, err := encode(pair, struct{ R float32 }{}); err == nil {
		t.Error("a field was silently set to zero")
	}
}

// FuzzDecode reads any bytes as any type. Types with pointers are left to
// FuzzRoundTrip, for only libhdf5 or Encode can supply those.
func FuzzDecode(f *testing.F) {
	type row struct {
		R, I longDouble
		Name string `h5:",size=3"`
		Grid [2][1]int16
		OK   bool
		To   ref
	}
	for _, g := range []reflect.Type{reflect.TypeFor[row](), reflect.TypeFor[uint16](), reflect.TypeFor[complex64](), codec.LongDouble} {
		typ, err := codec.TypeOf(g)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(typ.Encode(), bytes.Repeat([]byte{1}, 2*typ.Size))
	}
	f.Fuzz(func(t *testing.T, encoded, raw []byte) {
		typ, err := dtype.Parse(encoded)
		if err != nil || typ.HasPointers() {
			return
		}
		before := bytes.Clone(raw)
		layout := Layout{Type: typ, Dims: []int{len(raw) / typ.Size}}
		for _, dst := range []any{new(any), new([]row), new([]string), new([]float32), new([][]complex128), new([2]bool)} {
			_ = codec.DecodeValue(dst, layout, raw, noFile{}, gheap.NewPrivate(), 1<<20) // may be refused, but must not crash
		}
		if !bytes.Equal(raw, before) {
			t.Error("decoding changed its input")
		}
		// An integer that could be read can be written, and is read the same again.
		if numbers, err := decode[int64](typ, raw); err == nil && typ.Class == dtype.Integer {
			stored, err := encode(typ, numbers...)
			if again, _ := decode[int64](typ, stored); err != nil || !slices.Equal(again, numbers) {
				t.Errorf("%v came back as %v, %v", numbers, again, err)
			}
		}
	})
}

func FuzzRoundTrip(f *testing.F) {
	type row struct {
		N     int8
		Text  string
		Fixed fixedString
		Parts [][]byte
	}
	f.Add([]byte("one,two three,,\xff"))
	f.Fuzz(func(t *testing.T, text []byte) {
		rows := []row{}
		for word := range bytes.FieldsSeq(text) {
			rows = append(rows, row{int8(len(word)), string(word), fixedString(word), bytes.Split(word, []byte(","))})
		}
		var buf Buffer
		defer buf.Release()
		layout, err := codec.EncodeValue(&buf, rows, 0)
		if hasNUL := bytes.IndexByte(text, 0) >= 0; hasNUL != (err != nil) {
			t.Fatalf("encoding %q: %v", text, err)
		} else if hasNUL {
			return
		}
		// To the stored form, back to pointers, and to the stored form again.
		typ, heap := layout.Type, gheap.NewPrivate()
		layout.Type = typ.Stored()
		stored := make([]byte, layout.Size())
		Stow(typ, stored, buf.Bytes, heap)
		if err := buf.Unstow(typ, stored, Origin{Type: typ.Stored(), Heap: heap, Limit: math.MaxInt64}); err != nil {
			t.Fatal(err)
		}
		clear(stored)
		heap = gheap.NewPrivate()
		Stow(typ, stored, buf.Bytes, heap)
		var back []row
		if err := codec.DecodeValue(&back, layout, stored, nil, heap, math.MaxInt64); err != nil || !reflect.DeepEqual(back, rows) {
			t.Errorf("%v came back as %v, %v", rows, back, err)
		}
	})
}

// noFile is a file whose references are never followed.
type noFile struct{ File }

func (noFile) Identity() store.FileID { return 1 }
