package fuzz_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/handle"
)

type (
	colour uint8
	point  struct{ X, Y int16 }
	ref    = fuzz.Ref[*handle.Owned[int]]

	scalars struct {
		B   bool
		U   uint8
		I   int
		Big uint64
		F   float64
		G   float32
		S   string
	}
	structures struct {
		Of     ref
		Points []point
		Array  [2]int8
		Map    map[string]bool
		Named  colour
	}
)

func accept[A any](*fuzz.Pool, A) (fuzz.None, error) { return fuzz.None{}, nil }

func anything[A any](*fuzz.Pool, A, fuzz.Result[fuzz.None]) error { return nil }

func pinnedMachine() fuzz.Machine[*fuzz.Pool] {
	return fuzz.Machine[*fuzz.Pool]{
		New: func(p *fuzz.Pool) (*fuzz.Pool, error) { return p, nil },
		Ops: []fuzz.Operation[*fuzz.Pool]{
			fuzz.Op(1, "open", func(p *fuzz.Pool, _ fuzz.None) (fuzz.None, error) {
				h, err := open()
				if err == nil {
					p.Add(h)
				}
				return fuzz.None{}, err
			}, nil),
			fuzz.Op(2, "scalars", accept[scalars], nil),
			fuzz.Op(3, "structures", accept[structures], anything),
		},
	}
}

func stamp(opcodes byte) []byte { return []byte{0xFF, 0x81, opcodes, ^opcodes} }

// Users keep inputs in their repositories. If this test fails, their meaning has
// changed: restore it, and put the change in a new FormatVersion.
func TestVersion1KeepsItsMeaning(t *testing.T) {
	input, want := []byte(nil), []string(nil)
	step := func(meaning string, bytes ...byte) {
		input = append(input, bytes...)
		if meaning != "" {
			want = append(want, meaning)
		}
	}
	step("", 2, 0)                               // its Ref has nothing to pick
	step("#1 = open()", 0, 63, 0xFF, 0x81, 2, 0) // a damaged stamp is only bytes
	step("", stamp(3)...)
	step(`scalars(B: true, U: 7, I: 0, Big: 0, F: 0, G: 0, S: "")`, 1, 9, 1, 7) // the next stamp cuts it short
	step("", stamp(3)...)
	step(`scalars(B: true, U: 129, I: 2, Big: 0, F: 0, G: 0, S: "")`, 1, 4, 0xFF, 0x81, 2, 0xFD) // only the first N counts
	step("#2 = open()", 198, 64+1, 9)
	step(`scalars(B: false, U: 0, I: 0, Big: 0, F: 0, G: 0, S: "")`, 1, 0)
	step(`scalars(B: true, U: 200, I: -2, Big: 1099511627776, F: 1e+80, G: 1.25, S: "b/é")`, 199, 10, 3, 200, 193, 234, 233, 5, 19, 27, 255, 250)
	step(`scalars(B: false, U: 0, I: 578437695752307201, Big: 191, F: NaN, G: -8, S: "")`, 4, 14, 0, 0, 240, 1, 2, 3, 4, 5, 6, 7, 8, 191, 225, 223)
	step("structures(Of: #1, Points: [{X:7 Y:32767}], Array: [-1 4], Map: map[c:true], Named: 3)", 2, 14, 3, 1, 1, 7, 226, 1, 255, 4, 1, 10, 1, 2, 1, 3)
	step("fail point 2 of the next step", 230, 1, 1<<2|1)
	step("#3 = open()", 0, 0)
	step("fail point 1 of the next step", 241, 1, 63<<2)
	step("open()  // handle.New fails", 0, 0)
	step("fail point 1 of the next step, and all after it", 242, 0)
	step("close #3  // test.free fails", 200, 0)
	step("close #2 from another goroutine  // test.free fails", 224, 1, 1)
	step("stop failing", 250, 0)
	step("", 255, 0)
	step("close #2", 223, 1, 4)
	step("forget #1", 246, 1, 2)
	step("collect garbage", 248, 0)
	step("#4 = open()", 3) // cut short

	m := pinnedMachine()
	for _, when := range []string{"as written", "with an operation added"} {
		got, err := m.Describe(input)
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("%s: %v\n%s\nwant:\n%s", when, err, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
		m.Ops = append(m.Ops, fuzz.Op(9, "newer", accept[int], nil))
	}
}

func TestEveryByteStringIsAProgram(t *testing.T) {
	m, random := pinnedMachine(), rand.NewChaCha8([32]byte{})
	for n := range 600 {
		input := make([]byte, n)
		_, _ = random.Read(input)
		if n%3 > 0 {
			copy(input[n/2:], stamp(3))
		}
		if err := m.Run(input); err != nil {
			t.Fatalf("%x: %v", input, err)
		}
	}
}

// Such an input can never have been saved as a failure, so it is free to gain a meaning.
func TestInputFromTheFutureRunsNothing(t *testing.T) {
	m := pinnedMachine()
	m.Check = func(*fuzz.Pool) error { return errors.New("a step ran") }
	wantText(t, m.Run(append(stamp(3), 0, 0)), "a step ran")
	if err := errors.Join(m.Run([]byte{0xFF, 0x82, 3, 0xFC, 0, 0}), m.Run(append(stamp(4), 0, 0))); err != nil {
		t.Fatal(err)
	}
}

func TestOpcodesMustBeDistinct(t *testing.T) {
	for _, code := range []byte{0, 1, 201} {
		m := pinnedMachine()
		m.Ops = append(m.Ops, fuzz.Op(code, "clash", accept[int], nil))
		wantText(t, m.Run(nil), `"clash"`)
	}
}
