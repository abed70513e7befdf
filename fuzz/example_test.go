package fuzz_test

import (
	"fmt"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/handle/fault"
)

// A Counter is the code under test: a wrapper built on package handle.
type Counter struct{ *handle.Owned[*int] }

func NewCounter() (Counter, error) {
	h, err := handle.New(func() (*int, error) { return new(int), nil }, func(*int) error { return nil })
	return Counter{h}, err
}

func (c Counter) Add(n int) (int, error) {
	return handle.Get(c.Owned, func(total *int) (int, error) {
		if err := fault.Point("counter_add"); err != nil {
			return 0, err
		}
		*total += n
		return *total, nil
	})
}

func countToOne() error {
	c, err := NewCounter()
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = c.Add(1)
	return err
}

func TestCounter(t *testing.T) {
	fuzz.NoLeaks(t)
	if err := countToOne(); err != nil {
		t.Fatal(err)
	}
}

func TestCounterSurvivesFailures(t *testing.T) {
	fuzz.Sweep(t, countToOne)
}

func ExampleRunSweep() {
	report, err := fuzz.RunSweep(countToOne)
	fmt.Println(report.Points, "points:", err)
	// Output: 2 points: <nil>
}

type modelled struct {
	Counter
	want int
}

type addArgs struct {
	To fuzz.Ref[*modelled] // made by an earlier step, and perhaps closed
	N  int
}

var counters = fuzz.Machine[*fuzz.Pool]{
	New: func(p *fuzz.Pool) (*fuzz.Pool, error) { return p, nil },
	Ops: []fuzz.Operation[*fuzz.Pool]{
		fuzz.Op(1, "NewCounter", func(p *fuzz.Pool, _ fuzz.None) (fuzz.None, error) {
			c, err := NewCounter()
			if err == nil {
				p.Add(&modelled{Counter: c})
			}
			return fuzz.None{}, err
		}, nil),
		fuzz.Op(2, "Add", func(_ *fuzz.Pool, a addArgs) (int, error) {
			return a.To.Value.Add(a.N)
		}, func(_ *fuzz.Pool, a addArgs, r fuzz.Result[int]) error {
			if c := a.To.Value; r.Err == nil {
				if c.want += a.N; r.Value != c.want {
					return fmt.Errorf("got %d, want %d", r.Value, c.want)
				}
			}
			return r.Verify()
		}),
	},
}

func TestCounters(t *testing.T) { counters.Test(t) }
func FuzzCounters(f *testing.F) { counters.Fuzz(f) }

func ExampleMachine_Describe() {
	steps, _ := counters.Describe([]byte{0xFF, 0x81, 2, 0xFD, 0, 0, 1, 2, 0, 5, 200, 0, 1, 0})
	for _, s := range steps {
		fmt.Println(s)
	}
	// Output:
	// #1 = NewCounter()
	// Add(To: #1, N: 5)
	// close #1
	// Add(To: #1, N: 0)  // handle: closed
}
