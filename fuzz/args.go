package fuzz

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"

	gofuzz "github.com/google/gofuzz"
)

// A filler makes an operation's arguments from the bytes of its step. gofuzz
// walks the structure, and draws its random numbers from those bytes. Numbers
// and strings are decoded here, so that one byte gives a small value or an edge
// case, and lowering a byte simplifies the value.
//
// All of this is part of the input format.
type filler struct {
	fuzzer  *gofuzz.Fuzzer
	learned map[reflect.Type]bool
	bytes   []byte
	pool    *Pool
	closed  bool // a Ref picked a closed item
	unmet   bool // a Ref had nothing to pick
}

// theFiller serves every sequence, since arming faults lets only one run at a time.
var theFiller = newFiller()

func newFiller() *filler {
	f := &filler{learned: make(map[reflect.Type]bool)}
	// With so low a chance, only a zero byte makes a slice, map or pointer nil.
	f.fuzzer = gofuzz.New().RandSource(f).NilChance(1e-9).NumElements(0, 8)
	return f
}

// learn gives gofuzz a function for each number, bool and string type within t,
// since it matches functions by exact type.
func (f *filler) learn(t reflect.Type) {
	if f.learned[t] || reflect.PointerTo(t).Implements(reflect.TypeFor[gofuzz.Interface]()) {
		return
	}
	f.learned[t] = true
	switch t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			f.learn(field.Type)
		}
	case reflect.Map:
		f.learn(t.Key())
		f.learn(t.Elem())
	case reflect.Slice, reflect.Array, reflect.Pointer:
		f.learn(t.Elem())
	case reflect.Chan, reflect.Func, reflect.Interface, reflect.UnsafePointer: // gofuzz refuses these
	default:
		signature := reflect.FuncOf([]reflect.Type{reflect.PointerTo(t), reflect.TypeFor[gofuzz.Continue]()}, nil, false)
		f.fuzzer.Funcs(reflect.MakeFunc(signature, func(in []reflect.Value) []reflect.Value {
			f.scalar(in[0].Elem())
			return nil
		}).Interface())
	}
}

func (f *filler) scalar(v reflect.Value) {
	switch {
	case v.CanInt():
		v.SetInt(f.integer(v.Type().Size()))
	case v.CanUint():
		v.SetUint(uint64(f.integer(v.Type().Size())))
	case v.CanFloat():
		v.SetFloat(f.float())
	case v.CanComplex():
		v.SetComplex(complex(f.float(), f.float()))
	case v.Kind() == reflect.Bool:
		v.SetBool(f.byte()&1 != 0)
	default:
		v.SetString(f.string())
	}
}

// fill sets *args, and reports whether each of its Refs found an item.
// It fails if args holds what gofuzz refuses, such as a channel.
func (f *filler) fill(args any, bytes []byte) (filled bool, err error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case string: // how gofuzz refuses
			err = errors.New(p)
		default:
			panic(p)
		}
	}()
	f.bytes, f.closed, f.unmet = bytes, false, false
	f.learn(reflect.TypeOf(args))
	f.fuzzer.Fuzz(args)
	return !f.unmet, nil
}

func (f *filler) byte() byte {
	if len(f.bytes) == 0 {
		return 0
	}
	b := f.bytes[0]
	f.bytes = f.bytes[1:]
	return b
}

// Int63 and Seed make f a rand.Source that spends one byte b on each draw. The
// factor spreads b over the range, and leaves 1 when divided by any n up to 16,
// so that Intn(n) is b%n.
func (f *filler) Int63() int64 {
	b := int64(f.byte())
	return b*7927921<<32 | b>>7<<31
}

func (f *filler) Seed(int64) {}

func (f *filler) word() (w uint64) {
	for i := range 8 {
		w |= uint64(f.byte()) << (8 * i)
	}
	return w
}

// The first byte of a number is a small value, an edge case, or says that
// eight bytes follow.
const (
	firstNegative = 192
	firstEdge     = 224
	firstWord     = 240
)

var (
	edgeInts = [firstWord - firstEdge]int64{
		255, 256, 1<<15 - 1, 1 << 15, 1<<16 - 1, 1 << 16, 1<<31 - 1, 1 << 31,
		1<<32 - 1, 1 << 32, 1 << 40, 1<<53 + 1, math.MaxInt64, math.MinInt64, math.MinInt32, math.MinInt16,
	}
	edgeFloats = [firstWord - firstEdge]float64{
		math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat64, -math.MaxFloat64,
		math.SmallestNonzeroFloat64, math.MaxFloat32, math.SmallestNonzeroFloat32,
		1e80, 1e-80, 0.1, 65504, 1 << 24, 1 << 53, 1 << 63,
	}
)

func small(b byte) int64 {
	if b < firstNegative {
		return int64(b)
	}
	return firstNegative - 1 - int64(b)
}

// integer returns a value for the caller to truncate to size bytes.
func (f *filler) integer(size uintptr) int64 {
	switch b := f.byte(); {
	case size == 1:
		return int64(b)
	case b < firstEdge:
		return small(b)
	case b < firstWord:
		return edgeInts[b-firstEdge]
	}
	return int64(f.word())
}

func (f *filler) float() float64 {
	switch b := f.byte(); {
	case b < firstEdge:
		return float64(small(b)) / 4
	case b < firstWord:
		return edgeFloats[b-firstEdge]
	}
	return math.Float64frombits(f.word())
}

// oddities are what text can hold besides letters.
var oddities = [...]string{"/", ".", " ", "\x00", "\xff", "é", "世", "😀", "\n", "'", `"`, `\`, "%", "-", "0", "A"}

func (f *filler) string() string {
	var s strings.Builder
	for range f.byte() % 16 {
		if b := int(f.byte()); b < 256-len(oddities) {
			s.WriteByte('a' + byte(b%26))
		} else {
			s.WriteString(oddities[255-b])
		}
	}
	return s.String()
}

// pick chooses among the items that fit, or returns nil. It counts back from the
// newest, so that removing an early step changes the later ones least.
func (f *filler) pick(fits func(any) bool) *Item {
	fitting := make([]*Item, 0, 32)
	for _, it := range f.pool.items {
		if !it.Forgotten() && fits(it.value) {
			fitting = append(fitting, it)
		}
	}
	back := int(f.byte())
	if len(fitting) == 0 {
		f.unmet = true
		return nil
	}
	it := fitting[len(fitting)-1-back%len(fitting)]
	f.closed = f.closed || !it.Open()
	return it
}

// formatArgs prints a struct as the arguments of a call.
func formatArgs(args any) string {
	v := reflect.ValueOf(args)
	if _, prints := args.(fmt.Stringer); prints || v.Kind() != reflect.Struct {
		return formatValue(args)
	}
	var parts []string
	for field, value := range v.Fields() {
		if field.IsExported() {
			parts = append(parts, field.Name+": "+formatValue(value.Interface()))
		}
	}
	return strings.Join(parts, ", ")
}

func formatValue(v any) string {
	switch v.(type) {
	case string, []string:
		return fmt.Sprintf("%q", v)
	}
	return fmt.Sprintf("%+v", v)
}
