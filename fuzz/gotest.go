package fuzz

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Fuzz makes f a target for go test -fuzz, with seeds that use every operation.
// Inputs in testdata/fuzz are added as usual. A failure, a crash or a hang is
// shrunk as in [Machine.Test].
func (m Machine[S]) Fuzz(f *testing.F) {
	f.Helper()
	c := m.start(f)
	if c == nil {
		f.Skip("replayed one sequence, which passed")
	}
	defer c.dismissScout(f)
	seeds := c.seeds()

	if flag.Lookup("test.fuzzworker").Value.String() == "true" {
		// The coordinator outlives a worker, and has no limit on its time to shrink.
		c.scout = nil
		drive(f, c.opcodes, seeds, func(t *testing.T, p program) {
			if err := c.fails(p); err != nil {
				t.Fatal(err)
			}
		})
		return
	}

	if err := leaveShrinkingToUs(); err != nil {
		f.Fatal(err)
	}
	coordinating, died := true, false
	drive(f, c.opcodes, seeds, func(t *testing.T, p program) {
		if coordinating = false; died {
			t.Skip("an earlier input crashed or hung")
		}
		if failure := c.run(p); failure != nil {
			died = errors.Is(failure, errDied)
			t.Fatal(failure.withReplay(f.Name()))
		}
	})
	if !coordinating || !f.Failed() {
		return
	}
	for _, p := range append(savedPrograms(f.Name(), c.opcodes), seeds...) {
		if failure := c.run(p); failure != nil {
			f.Fatal(failure.withReplay(f.Name()))
		}
	}
	f.Error("fuzz: no saved input fails when it is run alone, so none was shrunk")
}

// drive is not generic, so it is compiled here, where scripts/fuzz counts no
// coverage. An input that is skipped then shows none, and stays out of the corpus.
func drive(f *testing.F, opcodes byte, seeds []program, run func(*testing.T, program)) {
	f.Helper()
	for _, p := range seeds {
		f.Add(p.bytes())
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		p, err := parse(input, opcodes)
		if err != nil {
			t.Skip(err)
		}
		run(t, p)
	})
}

// leaveShrinkingToUs turns off go test's minimizer, unless the user has set its
// time. It would spend up to a minute on each input that finds new coverage, and
// try no others meanwhile.
func leaveShrinkingToUs() error {
	const name = "test.fuzzminimizetime"
	chosen := false
	flag.Visit(func(f *flag.Flag) { chosen = chosen || f.Name == name })
	if chosen {
		return nil
	}
	return flag.Set(name, "0s")
}

// savedPrograms returns a target's inputs in testdata, newest first. go test has
// reported any that cannot be read.
func savedPrograms(target string, opcodes byte) (programs []program) {
	dir := filepath.Join("testdata", "fuzz", target)
	entries, _ := os.ReadDir(dir)
	modified := func(e os.DirEntry) time.Time {
		if info, err := e.Info(); err == nil {
			return info.ModTime()
		}
		return time.Time{}
	}
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return modified(b).Compare(modified(a)) })
	for _, e := range entries {
		text, _ := os.ReadFile(filepath.Join(dir, e.Name()))
		_, literal, _ := strings.Cut(strings.TrimSpace(string(text)), "[]byte(")
		input, _ := strconv.Unquote(strings.TrimSuffix(literal, ")"))
		if p, err := parse([]byte(input), opcodes); err == nil {
			programs = append(programs, p)
		}
	}
	return programs
}
