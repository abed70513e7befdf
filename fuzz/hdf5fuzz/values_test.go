package hdf5fuzz_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/safehandle/safehandle/hdf5x"
)

// A pathArg names up to three levels, from so few names that they often meet.
type pathArg uint8

func (p pathArg) String() string {
	names := []string{"a", "b", "c", "a"}
	path := names[p&3]
	for _, below := range []pathArg{p >> 2 & 3, p >> 4 & 7} {
		if below == 0 || below > 3 {
			break
		}
		path += "/" + names[below-1]
	}
	if p>>7 != 0 {
		return "/" + path
	}
	return path
}

// A valueArg makes an attribute's value of any type.
type valueArg struct {
	Kind uint8
	N    int64
	X    float64
	Text string
}

type reading struct {
	Flag bool
	At   [2]float32
	Note struct {
		Text string
		Long hdf5x.LongDouble
	}
}

// values returns what to store, and what Attr[any] then gives.
func (v valueArg) values() (stored, read any) {
	n, x, text, length := v.N, v.X, v.Text, int(v.N&7)
	r := reading{Flag: n&1 != 0, At: [2]float32{float32(x), 1}}
	r.Note.Text, r.Note.Long = text, hdf5x.LongDouble(x)
	fields := map[string]any{"Flag": r.Flag, "At": r.At[:], "Note": map[string]any{"Text": text, "Long": r.Note.Long}}
	same := []any{
		n, text, x, int8(n), int16(n), int32(n), uint8(n), uint16(n), uint32(n), uint64(n), float32(x), r.Flag,
		complex(x, 1), complex(1, float32(x)), r.Note.Long, nil,
		slices.Repeat([]float64{x}, length), slices.Repeat([]string{text}, length+1), [][]int16{{int16(n), 2}, {3, 4}},
	}
	changed := [][2]any{
		{int(n), n}, {hdf5x.FixedString(text), text}, {r.At, r.At[:]}, {(*string)(nil), nil},
		{r, fields}, {[]reading{r, r}, []map[string]any{fields, fields}},
		{struct{ Ragged [][]int64 }{[][]int64{{n}, {}}}, map[string]any{"Ragged": [][]int64{{n}, {}}}},
	}
	// The codes that are left over keep their meaning as kinds are added.
	switch kind := int(v.Kind % 32); {
	case kind < len(same):
		return same[kind], same[kind]
	case kind-len(same) < len(changed):
		return changed[kind-len(same)][0], changed[kind-len(same)][1]
	case kind == 31 && length == 7:
		large := slices.Repeat([]string{strings.Repeat("x", 9)}, 4200) // over 64 KiB
		return large, large
	}
	return n, n
}

func (v valueArg) String() string {
	stored, _ := v.values()
	return fmt.Sprintf("%.200s", show(stored))
}

// storable reports whether the value has no NUL that would cut a string short.
func (v valueArg) storable() bool {
	stored, _ := v.values()
	if fixed, ok := stored.(hdf5x.FixedString); ok { // only those at its end look like padding
		return !strings.HasSuffix(string(fixed), "\x00")
	}
	return !strings.Contains(fmt.Sprint(stored), "\x00")
}

// A table is the model of a dataset of two dimensions. Each element stands for
// a value of its kind, and zero for the fill value.
type table struct {
	kind      *elementKind
	rows      [][]int
	columns   int
	resizable bool
}

// maxColumns bounds the second dimension. The first is unlimited.
const maxColumns = 6

func (t *table) dims() []int { return []int{len(t.rows), t.columns} }

func (t *table) clone() *table {
	if t == nil {
		return nil
	}
	c := *t
	c.resize(len(t.rows), t.columns)
	return &c
}

// resize gives t rows of its own.
func (t *table) resize(rows, columns int) {
	old := t.rows
	t.rows, t.columns = make([][]int, rows), columns
	for i := range t.rows {
		if t.rows[i] = make([]int, columns); i < len(old) {
			copy(t.rows[i], old[i])
		}
	}
}

// A partArg selects elements of a table, or overshoots it.
type partArg struct{ Start, LeftOut, Stride [2]uint8 }

// in returns the selection, and its elements. ok is false if it overshoots.
func (p partArg) in(t *table) (start, count, stride []int, elements []*int, ok bool) {
	ok = true
	for d, size := range t.dims() {
		start, stride = append(start, int(p.Start[d])%(size+1)), append(stride, 1+int(p.Stride[d]%8/3))
		most := (size - start[d] + stride[d] - 1) / stride[d]
		if count = append(count, most-int(p.LeftOut[d])%max(most, 1)); p.LeftOut[d] == 255 {
			count[d], ok = most+1, false
		}
	}
	for i := 0; ok && i < count[0]*count[1]; i++ {
		elements = append(elements, &t.rows[start[0]+i/count[1]*stride[0]][start[1]+i%count[1]*stride[1]])
	}
	return start, count, stride, elements, ok
}

// An elementKind is a Go type that tables are written with.
type elementKind struct {
	create   func(c hdf5x.Container, path string, elements []int, opts ...hdf5x.DatasetOption) error
	write    func(d *hdf5x.Dataset, elements, start, count, stride []int) error
	append   func(d *hdf5x.Dataset, elements []int) error
	read     func(elements []int) []any // as Read[any] gives them
	variable bool
}

func mapped[T any](elements []int, f func(int) T) []T {
	values := make([]T, len(elements))
	for i, e := range elements {
		values[i] = f(e)
	}
	return values
}

func kindOf[T any](value func(int) T, read func(int) any, variable bool) *elementKind {
	return &elementKind{
		create: func(c hdf5x.Container, path string, elements []int, opts ...hdf5x.DatasetOption) error {
			if !variable {
				opts = append(opts, hdf5x.Fill(value(0)))
			}
			return hdf5x.WriteDataset(c, path, mapped(elements, value), opts...)
		},
		write: func(d *hdf5x.Dataset, elements, start, count, stride []int) error {
			return hdf5x.WriteStrided(d, mapped(elements, value), start, count, stride)
		},
		append:   func(d *hdf5x.Dataset, elements []int) error { return hdf5x.Append(d, mapped(elements, value)) },
		read:     func(elements []int) []any { return mapped(elements, read) },
		variable: variable,
	}
}

type padded struct {
	A int8
	B float64
}

func digits(e int) string { return strings.TrimPrefix(strconv.Itoa(e), "0") }

var elementKinds = [4]*elementKind{
	kindOf(func(e int) int16 { return int16(e - 1) }, func(e int) any { return e - 1 }, false),
	kindOf(digits, func(e int) any { return digits(e) }, true),
	kindOf(func(e int) padded { return padded{1, float64(e)} }, func(e int) any { return map[string]int{"A": 1, "B": e} }, false),
	kindOf(func(e int) []int { return slices.Repeat([]int{e}, e%3) }, func(e int) any { return slices.Repeat([]int{e}, e%3) }, true),
}

// counting returns n elements that differ, none of them the fill value.
func counting(from uint8, n int) []int {
	elements := make([]int, n)
	for i := range elements {
		elements[i] = 1 + int(from) + i
	}
	return elements
}
