package crashy

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/safehandle/safehandle/fuzz"
)

// planted is how the three tests below die, when the others run them.
var planted, plantedWhen = os.Getenv("PLANTED_DEATH"), cmp.Or(os.Getenv("PLANTED_WHEN"), "pop")

// A stack has only Release. It dies if it is used when it holds two values.
type stack struct{ depth int }

func (s *stack) at(when string) {
	if when == plantedWhen && s.depth == 2 {
		Die(planted)
	}
}

func (s *stack) Release() { s.at("release") }

func machine(pops *int) fuzz.Machine[*fuzz.Pool] {
	type ref = fuzz.Ref[*stack]
	anything := func(*fuzz.Pool, ref, fuzz.Result[int]) error { return nil }
	m := fuzz.Machine[*fuzz.Pool]{
		New: func(p *fuzz.Pool) (*fuzz.Pool, error) { return p, nil },
		Ops: []fuzz.Operation[*fuzz.Pool]{
			fuzz.Op(1, "open", func(p *fuzz.Pool, _ fuzz.None) (*fuzz.Item, error) { return p.AddReleaser(new(stack)), nil }, nil),
			fuzz.Op(2, "push", func(_ *fuzz.Pool, s ref) (int, error) { s.Value.depth++; return 0, nil }, anything),
			fuzz.Op(3, "pop", func(_ *fuzz.Pool, s ref) (int, error) { *pops++; s.Value.at("pop"); return 0, nil }, anything), // here: pop
		},
	}
	if planted == "hang" {
		m.Options = []fuzz.Option{fuzz.StepTimeout(time.Second)}
	}
	return m
}

func TestPlanted(t *testing.T) {
	pops := 0
	first := machine(&pops)
	first.Ops = first.Ops[:1]
	first.Test(t) // the second process must find the right Machine
	if machine(&pops).Test(t); pops == 0 {
		t.Error("the operations did not run in the test's own process")
	}
}

func TestPlantedIsFollowed(*testing.T) {
	if planted != "" {
		fmt.Println("the next test ran")
	}
}

func FuzzPlanted(f *testing.F) {
	if machine(new(int)).Fuzz(f); plantedWhen == "report" {
		fmt.Println("time to minimize:", flag.Lookup("test.fuzzminimizetime").Value)
	}
}

// FuzzPlantedDeep has no seed that dies.
func FuzzPlantedDeep(f *testing.F) {
	m := machine(new(int))
	m.Ops[2] = fuzz.Op(3, "pop", func(_ *fuzz.Pool, a struct {
		S    fuzz.Ref[*stack]
		Text string
	}) (int, error) {
		if len(a.Text) == 15 && a.Text[14] != 'a' {
			a.S.Value.at("pop")
		}
		return 0, fuzz.ErrSkip
	}, nil)
	m.Fuzz(f)
}

// marked returns the position of the line with that mark.
func marked(t *testing.T, file, mark string) string {
	source, err := os.ReadFile(file)
	line := slices.IndexFunc(strings.Split(string(source), "\n"), func(l string) bool { return strings.HasSuffix(l, "// here: "+mark) })
	if line < 0 {
		t.Fatalf("%s has no mark %s: %v", file, mark, err)
	}
	return fmt.Sprintf("%s:%d: fuzz: this sequence fails", file, line+1)
}

func executable(t *testing.T) string {
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// self runs this test binary, which must fail and leave no temporary file.
func self(t *testing.T, env []string, args ...string) string {
	t.Helper()
	cmd, temp := exec.Command(executable(t), args...), t.TempDir()
	cmd.Dir, cmd.Env = t.TempDir(), append(append(os.Environ(), "RAPID_SEED=1", "RAPID_CHECKS=1000", "TMPDIR="+temp), env...)
	out, err := cmd.CombinedOutput()
	if left, _ := os.ReadDir(temp); err == nil || len(left) > 0 {
		t.Fatalf("it ended with %v, and left %v:\n%s", err, left, out)
	}
	return string(out)
}

func want(t *testing.T, out string, patterns ...string) {
	t.Helper()
	for _, p := range patterns {
		if !regexp.MustCompile(p).MatchString(out) {
			t.Fatalf("nothing matches %s in:\n%s", p, out)
		}
	}
	if strings.Contains(out, "goroutine 1 ") {
		t.Fatalf("a raw dump:\n%s", out)
	}
}

const shrunk = `1\. #1 = open\(\)\s+2\. push\(#1\)\s+3\. push\(#1\)\s+`

func TestMachineSurvivesAndShrinksEachDeath(t *testing.T) {
	atPop := marked(t, "crashy_test.go", "pop")
	for how, wants := range map[string][]string{
		"segfault": {marked(t, "crashy.go", "segfault"), "SIGSEGV|SEGV on", `crashy\.\(\*stack\)\.at`},
		"abort":    {marked(t, "crashy.go", "abort"), "libcrashy: corrupt table"},
		"hang":     {marked(t, "crashy.go", "hang"), "no return within 1s"},
		"thread":   {`\.go:\d+: fuzz: this`, "SIGSEGV|segmentation"},
		"exit":     {atPop, `exit status 0`},
	} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			env, wants := []string{"PLANTED_DEATH=" + how}, append(wants, shrunk+`4\. pop\(#1\)\n[^5]`)
			out := self(t, env, "-test.run=^TestPlanted")
			want(t, out, append(wants, "the next test ran")...)
			replay := regexp.MustCompile(`replay: (\S+) go test -run '\^TestPlanted\$'`).FindStringSubmatch(out)
			if replay == nil {
				t.Fatalf("no replay in:\n%s", out)
			}
			want(t, self(t, append(env, replay[1]), "-test.run=^TestPlanted$"), wants...)
		})
	}
}

// A wait in the kernel that is not a sleep stands in for a machine with no core to spare.
func TestStepThatIsKeptWaitingHasNotHung(t *testing.T) {
	m := machine(new(int))
	m.Options = []fuzz.Option{fuzz.StepTimeout(200 * time.Millisecond)}
	stall := sync.OnceFunc(func() { Stall(700 * time.Millisecond) })
	m.Check = func(*fuzz.Pool) error { stall(); return nil }
	t.Setenv("SAFEHANDLE_SEQUENCE", "ff8103fc0000ff8103fc0000") // open, twice
	m.Test(t)
}

func TestDeathInTheFinalReleaseIsShrunk(t *testing.T) {
	out := self(t, []string{"PLANTED_DEATH=segfault", "PLANTED_WHEN=release"}, "-test.run=^TestPlanted$")
	want(t, out, shrunk+"at the end", `crashy\.\(\*stack\)\.Release`)
}

func TestGoTestFuzzShrinksACrash(t *testing.T) {
	env, line := []string{"PLANTED_DEATH=segfault"}, marked(t, "crashy.go", "segfault")
	want(t, self(t, env, "-test.run=^FuzzPlanted$"), line, shrunk, "replay: ")
	out := self(t, env, "-test.run=^$", "-test.fuzz=FuzzPlantedDeep", "-test.fuzztime=3m", "-test.parallel=1", "-test.fuzzcachedir=cache")
	want(t, out, "Failing input written", line, shrunk+`4\. pop`, "replay: ")
}

// While go test minimizes an input, it tries no others.
func TestGoTestFuzzNeverStopsToMinimize(t *testing.T) {
	minimizes := func(flags ...string) bool {
		cmd := exec.Command(executable(t), append(flags,
			"-test.run=^$", "-test.fuzz=^FuzzPlanted$", "-test.fuzztime=300x", "-test.parallel=1", "-test.fuzzcachedir=cache")...)
		cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "PLANTED_WHEN=report")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return !strings.Contains(string(out), "time to minimize: 0s")
	}
	if minimizes() || !minimizes("-test.fuzzminimizetime=1s") {
		t.Error("want no minimizing, unless it is asked for")
	}
}
