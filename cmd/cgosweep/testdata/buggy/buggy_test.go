package buggy

import "testing"

func must(t *testing.T, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

// A leak with no fault does not hide the one that needs a fault.
func TestLeaks(t *testing.T) {
	Strings()
	must(t, EarlyReturn())
}

func TestParallel(t *testing.T) {
	t.Parallel()
	t.Run("list", func(t *testing.T) {
		t.Parallel()
		must(t, List())
	})
	t.Run("handle", func(t *testing.T) {
		t.Parallel()
		must(t, EarlyReturnWithHandle())
	})
}

func TestCallback(t *testing.T)   { Callback() }
func TestNumbers(t *testing.T)    { Number(); OtherNumber() }
func TestWritesLate(t *testing.T) { must(t, WritesLate()) }
func TestTerminates(t *testing.T) { Terminates() }

func TestTrims(t *testing.T)      { Trims() }
func TestWaits(t *testing.T)      { Waits() }
func TestPairUnused(t *testing.T) { NewPair().Close() }

func TestPair(t *testing.T) {
	for i := 0; i < 500; i++ { // slower than the test that does not use its pair
		p := NewPair()
		p.Set()
		p.Close()
	}
}

func FuzzClose(f *testing.F) {
	f.Add(1)
	f.Fuzz(func(t *testing.T, _ int) {
		file := Open()
		must(t, file.Close())
	})
}

func ExampleFreesTwice() {
	_ = FreesTwice()
	// Output:
}

func ExampleGreet() {
	_ = Greet()
	// Output:
}

func ExampleDemonstrated() {
	Demonstrated()
	// Output:
}

var ran = map[string]bool{}

func onlyOnce(t *testing.T) {
	if ran[t.Name()] {
		panic("run twice")
	}
	ran[t.Name()] = true
}

func TestRegister(t *testing.T) { onlyOnce(t); Register() }
func TestStart(t *testing.T)    { onlyOnce(t); must(t, Start()) }
