package faulty

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/handle"
)

// symptoms says how each bug must show. Some can show in two ways.
var symptoms = map[bug]string{
	paddingInFile:        `the store holds`,
	unsetOutParameter:    `nil pointer dereference`,
	halfFilledLeak:       `allocations went from`,
	halfFilledBadFree:    `invalid pointer 0xdead`,
	wrongDeallocator:     `mismatched deallocator`,
	parentReleasedFirst:  `parent was released first|use after close succeeded|allocations went from`,
	swallowedCloseError:  `swallowed error: the release lib_close`,
	swallowedWriteError:  `swallowed error: the call lib_write`,
	uncheckedNull:        `invalid pointer 0x0`,
	earlyReturnLeak:      `allocations went from`,
	constructorLeak:      `(?s)still open.*withPair`,
	retriedClose:         `invalid pointer`,
	escapedPointer:       `invalid pointer`,
	doubleFree:           `invalid pointer`,
	junkClosed:           `invalid pointer 0xdead`,
	truncateBeforeWrite:  `the store holds`,
	selfReferringRelease: `still open`,
}

// A store is an object with its model.
type store struct {
	*object
	want []byte
}

type putArgs struct {
	Store fuzz.Ref[*store]
	Tag   byte
}

func newWrapper(b bug) (wrapper, fuzz.Ledger) {
	w := wrapper{&library{heap: map[pointer]*allocation{}}, b}
	return w, fuzz.Counter("allocations", func() int { return len(w.lib.heap) })
}

func machine(b bug) fuzz.Machine[*fuzz.Pool] {
	w, ledger := newWrapper(b)
	type ref = fuzz.Ref[*store]
	var done fuzz.None
	compare := func(s *store, got []byte) error {
		if !bytes.Equal(got, s.want) {
			return fmt.Errorf("the store holds [%x], want [%x]", got, s.want)
		}
		return nil
	}
	return fuzz.Machine[*fuzz.Pool]{
		New:     func(p *fuzz.Pool) (*fuzz.Pool, error) { return p, nil },
		Options: []fuzz.Option{ledger},
		Ops: []fuzz.Operation[*fuzz.Pool]{
			fuzz.Op(1, "open", func(p *fuzz.Pool, _ fuzz.None) (fuzz.None, error) {
				o, err := w.open(null)
				if err == nil {
					p.Add(&store{object: o})
				}
				return done, err
			}, nil),
			fuzz.Op(2, "cursor", func(p *fuzz.Pool, s ref) (fuzz.None, error) {
				o, err := s.Value.cursor()
				if err == nil {
					p.Add(o, s.Item)
				}
				return done, err
			}, nil),
			fuzz.Op(3, "put", func(_ *fuzz.Pool, a putArgs) (fuzz.None, error) {
				return done, a.Store.Value.put(a.Tag, [4]byte{1, 2, 3, 4})
			}, func(_ *fuzz.Pool, a putArgs, r fuzz.Result[fuzz.None]) error {
				s := a.Store.Value
				if r.Err == nil {
					s.want = []byte{a.Tag, 0, 0, 0, 1, 2, 3, 4}
				}
				if err := r.Verify(); err != nil || r.Closed {
					return err
				}
				got, err := s.contents()
				return errors.Join(err, compare(s, got))
			}),
			fuzz.Op(4, "contents", func(_ *fuzz.Pool, s ref) ([]byte, error) { return s.Value.contents() }, nil),
			fuzz.Op(5, "array", func(_ *fuzz.Pool, n uint8) (fuzz.None, error) { return done, w.withArray(int(n % 5)) }, nil),
			fuzz.Op(6, "pair", func(*fuzz.Pool, fuzz.None) (fuzz.None, error) { return done, w.withPair() }, nil),
		},
	}
}

func randomInput(random *rand.Rand) []byte {
	input := []byte{0xFF, 0x80 + fuzz.FormatVersion, 6, ^byte(6)}
	for range 40 {
		input = append(input, byte(random.Uint32()), 2, byte(random.Uint32()), byte(random.Uint32()))
	}
	return input
}

func TestCorrectWrapperPasses(t *testing.T) {
	m, random := machine(none), rand.New(rand.NewPCG(1, 1))
	m.Test(t)
	for range 300 {
		if err := m.Run(randomInput(random)); err != nil {
			t.Fatal(err)
		}
	}
}

var numberedStep = regexp.MustCompile(`(?m)^ +\d+\. `)

func wantFound(t *testing.T, b bug, message string) {
	t.Helper()
	if !regexp.MustCompile(symptoms[b]).MatchString(message) {
		t.Fatalf("want a failure that matches %q, got:\n%s", symptoms[b], message)
	}
	if n := len(numberedStep.FindAllString(message, -1)); n == 0 || n > 6 {
		t.Fatalf("shrunk to %d steps, want 1 to 6:\n%s", n, message)
	}
}

// search calls try, which runs that many sequences, until it finds the bug. Its
// limit is a few seconds' work.
func search(t *testing.T, b bug, sequences int, try func() string) {
	t.Helper()
	t.Cleanup(handle.OnLeak(nil))
	const limit = 10_000
	for range limit / sequences {
		if message := try(); message != "" {
			t.Log(message)
			wantFound(t, b, message)
			return
		}
	}
	t.Fatalf("not found in %d sequences", limit)
}

func TestRandomBytesFindEachBug(t *testing.T) {
	for b := range symptoms {
		t.Run(string(b), func(t *testing.T) {
			m, random := machine(b), rand.New(rand.NewPCG(1, 1))
			search(t, b, 1, func() string {
				if f, ok := errors.AsType[*fuzz.Failure](m.Run(randomInput(random))); ok {
					if m.Run(f.Input) == nil {
						t.Error("the shrunk input passes")
					}
					return f.Error()
				}
				return ""
			})
		})
	}
}

// A recorder is a test whose failure is expected.
type recorder struct {
	*testing.T
	failed bool
	last   string
}

func (r *recorder) Error(args ...any)     { r.failed, r.last = true, fmt.Sprint(args...) }
func (r *recorder) Errorf(string, ...any) { r.failed = true }
func (r *recorder) Logf(string, ...any)   {}
func (r *recorder) Failed() bool          { return r.failed }
func (r *recorder) FailNow()              { runtime.Goexit() }

func setFlag(t *testing.T, name string, value int) {
	old := flag.Lookup(name).Value.String()
	set := func(value string) {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	t.Cleanup(func() { set(old) })
	set(fmt.Sprint(value))
}

func TestRapidFindsEachBug(t *testing.T) {
	for b := range symptoms {
		t.Run(string(b), func(t *testing.T) {
			t.Chdir(t.TempDir()) // for rapid's file of failures
			setFlag(t, "rapid.checks", 100)
			seed := 1
			search(t, b, 100, func() string {
				setFlag(t, "rapid.seed", seed)
				seed += 1 << 20
				r, done := &recorder{T: t}, make(chan struct{})
				m := machine(b)
				m.Options = append(m.Options, fuzz.InProcess()) // for speed
				go func() { defer close(done); m.Test(r) }()
				<-done
				return r.last
			})
		})
	}
}

func scenario(w wrapper) func() error {
	return func() (err error) {
		var s handle.Scope
		defer s.End(&err)
		o, err := w.open(null)
		if err != nil {
			return err
		}
		s.Add(o)
		c, err := o.cursor()
		if err != nil {
			return err
		}
		s.Add(c)
		return errors.Join(o.put(1, [4]byte{}), w.withArray(3), w.withPair())
	}
}

func TestSweepFindsEachBugOnAnErrorPath(t *testing.T) {
	for _, b := range []bug{
		unsetOutParameter, halfFilledLeak, halfFilledBadFree, wrongDeallocator, swallowedCloseError,
		swallowedWriteError, uncheckedNull, earlyReturnLeak, constructorLeak, retriedClose, junkClosed,
	} {
		t.Run(string(b), func(t *testing.T) {
			w, ledger := newWrapper(b)
			_, err := fuzz.RunSweep(scenario(w), ledger, fuzz.StrictReleases())
			if !regexp.MustCompile(symptoms[b]).MatchString(fmt.Sprint(err)) {
				t.Fatalf("want a failure that matches %q, got: %v", symptoms[b], err)
			}
		})
	}
}

// planted is the bug in the three tests below, which TestReplay runs as a user would.
var planted = bug(os.Getenv("PLANTED_BUG"))

func TestPlantedSweep(t *testing.T) {
	t.Run("a name (with 'quotes')", func(t *testing.T) {
		w, ledger := newWrapper(planted)
		report := fuzz.Sweep(t, scenario(w), ledger, fuzz.StrictReleases())
		if missed := fuzz.Unreached("", report); len(missed) > 0 && !t.Failed() {
			t.Errorf("not reached: %v", missed)
		}
	})
}

func TestPlantedSequences(t *testing.T) { machine(planted).Test(t) }
func FuzzPlanted(f *testing.F)          { machine(planted).Fuzz(f) }

func TestReplay(t *testing.T) {
	t.Setenv("PLANTED_BUG", string(earlyReturnLeak))
	t.Setenv("RAPID_CHECKS", "100000")
	t.Setenv("RAPID_NOFAILFILE", "true")
	t.Setenv("SAFEHANDLE_SHARD", "")
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{
		{"-test.run=TestPlantedSweep"},
		{"-test.run=TestPlantedSequences"},
		{"-test.run=^$", "-test.fuzz=FuzzPlanted", "-test.fuzztime=60s", "-test.fuzzcachedir=cache"},
	} {
		first := exec.Command(self, args...)
		first.Dir = t.TempDir()
		out, _ := first.CombinedOutput()
		command := regexp.MustCompile(`replay: (.*)`).FindSubmatch(out)
		if command == nil {
			t.Fatalf("%v printed no replay command:\n%s", args, out)
		}
		if args[0] == "-test.run=TestPlantedSequences" && !regexp.MustCompile(`(?m)^ *\S+\.go:\d+: fuzz: this sequence fails`).Match(out) {
			t.Errorf("the failure does not start with its own line:\n%s", out)
		}
		out, err := exec.Command("sh", "-c", string(command[1])).CombinedOutput()
		if err == nil || !strings.Contains(string(out), symptoms[earlyReturnLeak]) {
			t.Errorf("%s: %v\n%s", command[1], err, out)
		}
	}
}
