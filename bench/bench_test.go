package main

import (
	"bytes"
	"encoding/xml"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
)

var testPace = pace{turn: time.Millisecond, rounds: 3, minRounds: 3, setUps: 1}

func testWorkshop(t *testing.T) *workshop {
	w, err := newWorkshop(peerFiles, os.DirFS("testdata"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := w.close(); err != nil {
			t.Error(err)
		}
	})
	return w
}

func idle(b *B) {
	for b.Loop() {
	}
}

var escaped *[64]byte

func TestEachLanguageTimesItsLoop(t *testing.T) {
	c := Case{
		Name:  "test/nap",
		Input: func(path string) { check(os.WriteFile(path, nil, 0o600)) },
		Ours: func(b *B) {
			must(os.Stat(b.Path("input")))
			for b.Loop() {
				escaped = new([64]byte)
				b.Pause()
				escaped = new([64]byte)
				b.Resume()
			}
		},
		Peers: []Peer{
			Go("sleep", func(b *B) {
				for n := range b.Batches() {
					time.Sleep(time.Duration(n) * 2 * time.Millisecond)
				}
			}),
			C("sample", "nap", 2, "a b"),
			C("sample", "nap", 2, "a b"),
			Python("sample", "nap", 2, func() string { return "a b" }),
		},
	}
	w := testWorkshop(t)
	for range 2 { // the second time, the processes are reused
		r, err := w.measure(c, testPace)
		if err != nil {
			t.Fatal(err)
		}
		if r.ours.allocs < 1 || r.ours.allocs >= 2 {
			t.Errorf("%v allocations, want 1", r.ours.allocs)
		}
		for _, p := range r.peers {
			if p.ns < 2e6 || p.speedup <= 1 {
				t.Errorf("%s slept for 2 ms: got %v ns, speed-up %v", p.name, p.ns, p.speedup)
			}
		}
	}
	if c, python := len(w.idle["sample.c"]), len(w.idle["sample.py"]); c != 2 || python != 1 {
		t.Errorf("%d C and %d Python processes, want 2 and 1", c, python)
	}
}

func TestFailureNamesItsCause(t *testing.T) {
	w := testWorkshop(t)
	for want, peer := range map[string]Peer{
		"1 + 1 == 3":       C("sample", "give_up"),
		"no BENCH(absent)": C("sample", "absent"),
		"out of luck":      Python("sample", "give_up"),
		"before its loop":  Go("g", func(*B) {}),
		"second loop":      Go("g", func(b *B) { idle(b); idle(b) }),
		"in clean-up":      Go("g", func(b *B) { idle(b); check(errors.New("in clean-up")) }),
	} {
		var out strings.Builder
		all := []Case{{Name: "test/bad", Ours: idle, Peers: []Peer{peer}}, {Name: "test/good", Ours: idle}}
		r, err := w.measureAll(&out, all, testPace)
		if err == nil || len(r.results) != 1 || !strings.Contains(out.String(), want) {
			t.Errorf("want one failure with %q; got %v and\n%s", want, err, &out)
		}
	}
}

func TestCaseNearItsTargetIsSetUpAgain(t *testing.T) {
	p := testPace
	p.setUps = 3
	for target, want := range map[float64]int{1: 3, 2: 1, 0: 1} {
		setUps := 0
		// Both sides claim the same time, so that the machine's load decides nothing.
		steady := Peer{name: "steady", target: target, start: func(*workshop, string) (side, error) {
			setUps++
			return steadySide{}, nil
		}}
		if _, err := testWorkshop(t).compare(Case{}, p, []*contender{{Peer: steady}, {Peer: steady}}); err != nil || setUps != 2*want {
			t.Errorf("target %v: %d set-ups of two sides, want %d; %v", target, setUps, 2*want, err)
		}
	}
}

type steadySide struct{}

func (steadySide) run(n int) (sample, error) {
	return sample{elapsed: time.Duration(n) * time.Microsecond}, nil
}
func (steadySide) stop() error { return nil }

func TestOnlyAMissIsProfiled(t *testing.T) {
	p := testPace
	p.profile = 20 * time.Millisecond
	for target, want := range map[float64]bool{1e9: true, 1e-9: false} {
		r, err := testWorkshop(t).measure(Case{Ours: idle, Peers: []Peer{Go("idle", idle).Faster(target)}}, p)
		if err != nil || r.profiled != want {
			t.Errorf("target %v: profiled %v, %v", target, r.profiled, err)
		}
	}
}

func TestProfileTellsNativeTimeFromOurs(t *testing.T) {
	p := &profile.Profile{Period: int64(time.Millisecond)}
	for count, stack := range map[int64][]string{
		1:  {"main.work"},
		2:  {"main.callback", "runtime.cgocall", "main.work"},
		4:  {"runtime.cgocall", "main.work"},
		8:  {"", "runtime._ExternalCode"},
		16: {"internal/runtime/syscall/linux.Syscall6", "main.work"},
	} {
		s := &profile.Sample{Value: []int64{count}}
		for _, name := range stack {
			s.Location = append(s.Location, &profile.Location{Line: []profile.Line{{Function: &profile.Function{Name: name}}}})
		}
		p.Sample = append(p.Sample, s)
	}
	if got := timeInGo(p); got != 3*time.Millisecond {
		t.Errorf("%v in Go, want 3ms", got)
	}
}

func TestRatioIsTakenRoundByRound(t *testing.T) {
	// The machine slows down from round to round; the ratio of medians is 1.
	if got := medianRatio([]float64{2, 4, 20}, []float64{1, 4, 10}); got != 2 {
		t.Errorf("got %v, want 2", got)
	}
}

func TestPageKeepsItsProseAndGetsAChart(t *testing.T) {
	r := report{results: []result{{
		Case: Case{Name: "pkg/a < b", Bytes: 3000},
		ours: cost{ns: 1500, allocs: 1.01}, profiled: true, native: 0.934,
		peers: []comparison{
			{C("f", "g").Within(1.25), cost{ns: 1185}, 0.79},
			{Python("f", "g").Faster(3), cost{ns: 6000}, 4},
		},
	}}}
	dir := t.TempDir()
	path := filepath.Join(dir, "page.md")
	check(os.WriteFile(path, []byte("before\n"+beginMark+"stale\n"+endMark+"after\n"), 0o600))
	check(must(readPage(path)).write(r))

	got := string(must(os.ReadFile(path)))
	for _, want := range []string{
		"before\n" + beginMark,
		"Targets met: 1 of 2.",
		"| a < b | 1.50 µs, 2.00 GB/s | 1 | C | 1.19 µs | 0.79x | within 1.25x: MISSED, 93% native |",
		"| Python | 6.00 µs | 4.00x | 3x: met |",
		endMark + "after\n",
	} {
		if !strings.Contains(got, want) || strings.Contains(got, "stale") {
			t.Errorf("want %q and nothing stale in:\n%s", want, got)
		}
	}
	svg := xml.NewDecoder(bytes.NewReader(must(os.ReadFile(filepath.Join(dir, chartName)))))
	if err := svg.Decode(new(struct{})); err != nil {
		t.Errorf("the chart is not XML: %v", err)
	}
}

func TestEveryHeadlineIsACase(t *testing.T) {
	for _, h := range headlines {
		if !slices.ContainsFunc(cases, func(c Case) bool {
			return c.Name == h.name && slices.ContainsFunc(c.Peers, func(p Peer) bool { return p.name == h.peer })
		}) {
			t.Errorf("there is no case %q with the peer %q", h.name, h.peer)
		}
	}
}

func TestOnlyACloseMissInNativeCodeIsLevel(t *testing.T) {
	for _, c := range []struct {
		native, speedup float64
		want            string
	}{{0.9, 0.9, "level"}, {0.8, 0.9, "MISSED"}, {0.9, 0.8, "MISSED"}, {0.9, 1.05, "met"}} {
		peer := comparison{Peer: Peer{target: 1}, speedup: c.speedup}
		if got := (result{native: c.native}).verdict(peer); !strings.HasSuffix(got, c.want) {
			t.Errorf("%v: got %q", c, got)
		}
	}
}
