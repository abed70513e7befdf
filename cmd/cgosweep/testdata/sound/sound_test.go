package sound_test

import (
	"log"
	"os"
	"testing"

	"example.com/bindings/sound"
)

var shared *sound.Object

func TestMain(m *testing.M) {
	var err error
	if shared, err = sound.New(); err != nil {
		log.Fatal(err)
	}
	status := m.Run()
	shared.Close()
	os.Exit(status)
}

func TestCaches(t *testing.T)    { sound.Caches() }
func TestFinalized(t *testing.T) { sound.Finalized() }
func TestPanics(t *testing.T)    { sound.Must().Close() }

func TestAssumesNotNil(t *testing.T) { sound.NewOrNil().Close() }

func TestStopsWithoutClosing(t *testing.T) {
	o, err := sound.NewToStop()
	if err != nil {
		t.Fatal(err)
	}
	if err := o.Grow(); err != nil {
		t.Fatal(err)
	}
	o.Close()
}

func TestStopsInALoop(t *testing.T) {
	var all []*sound.Object
	for i := 0; i < 3; i++ {
		o, err := sound.NewToLoop()
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, o)
	}
	for _, o := range all {
		o.Close()
	}
}

func TestGoesOnWithNil(t *testing.T) {
	o, err := sound.NewToGoOn()
	if err != nil {
		t.Error(err)
	}
	o.Close()
}

func TestIgnoresTheError(t *testing.T) {
	o, _ := sound.NewToIgnore()
	o.Close()
}

func TestExits(t *testing.T) {
	o, err := sound.NewToExit()
	if err != nil {
		log.Fatal(err)
	}
	o.Close()
}

func TestWaitsForEver(t *testing.T) {
	done := make(chan *sound.Object)
	go func() {
		if o, err := sound.NewToWait(); err == nil {
			done <- o
		}
	}()
	(<-done).Close()
}

func TestFiles(t *testing.T) {
	if _, err := os.ReadFile("../data/greeting.txt"); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile("left-behind", nil, 0o600); err != nil {
		t.Fatal(err)
	}
}

var registered bool

func TestOnlyOnce(t *testing.T) {
	if registered {
		panic("registered twice")
	}
	registered = true
	sound.Caches()
}

func TestBackground(t *testing.T) { sound.Background() }
func TestSkips(t *testing.T)      { t.Skip("no server") }

func ExampleTable() {
	sound.Table()
	// Output:
}
