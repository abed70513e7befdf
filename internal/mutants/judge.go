package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/safehandle/safehandle/internal/replay"
)

// A testBinary has a switch around each clean-up.
type testBinary struct {
	path string
	home string // the folder that it runs in
	temp string // for its temporary files, which a crash would leave behind

	passesAlone map[reach]bool
}

// A reach is the first time that one test comes to a clean-up.
type reach struct {
	test  string
	fault string // that a sweep had injected, if any
	took  time.Duration
}

func (b *testBinary) run(ctx context.Context, pattern string, env ...string) (string, error) {
	cmd := exec.CommandContext(ctx, b.path, "-test.v", "-test.failfast", "-test.run="+pattern)
	cmd.Dir, cmd.Env, cmd.WaitDelay = b.home, slices.Concat(os.Environ(), env, []string{"TMPDIR=" + b.temp}), time.Second
	out, err := cmd.CombinedOutput()
	return string(out), err
}

var passed = regexp.MustCompile(`^--- (?:PASS|SKIP): (\S+) \((.+)\)$`)

// survey runs the tests with every clean-up in place. It returns the tests that
// reach each, quickest first.
func (b *testBinary) survey(pattern string) (map[int][]*reach, error) {
	out, err := b.run(context.Background(), pattern, "SAFEHANDLE_TRACE=1", mutantEnv+"=")
	reaches, took := make(map[int][]*reach), make(map[string]time.Duration)
	var now reach
	var other strings.Builder
	for line := range strings.Lines(out) {
		text := strings.TrimSpace(line)
		if test, ok := strings.CutPrefix(text, "=== RUN   "); ok {
			now = reach{test: test}
		} else if fault, ok := strings.CutPrefix(text, "fuzz: failing "); ok {
			now.fault = fault
		} else if m := passed.FindStringSubmatch(text); m != nil {
			took[m[1]], _ = time.ParseDuration(m[2]) // as package testing wrote it
		} else if number, ok := strings.CutPrefix(text, reachedMark); !ok {
			other.WriteString(line)
		} else if id, _ := strconv.Atoi(number); !slices.ContainsFunc(reaches[id], func(r *reach) bool { return r.test == now.test }) {
			reaches[id] = append(reaches[id], new(now))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the tests fail with nothing removed (%w):\n%s", err, &other)
	}
	for _, all := range reaches {
		for _, r := range all {
			r.took = took[r.test]
		}
		slices.SortStableFunc(all, func(a, b *reach) int { return cmp.Compare(a.took, b.took) })
	}
	return reaches, nil
}

// catch says how a test fails without the clean-up id, or returns "" if none does.
func (b *testBinary) catch(id int, reaches []*reach) (string, error) {
	// The run that first came to a clean-up nearly always needs it, and costs
	// far less than its whole sweep.
	var tries []reach
	if reaches[0].fault != "" {
		tries = append(tries, *reaches[0])
	}
	for _, r := range reaches {
		tries = append(tries, reach{test: r.test, took: r.took})
	}
	for _, r := range tries {
		how := b.failure(id, r)
		if how == "" {
			continue
		}
		if !b.passesAlone[r] {
			if how := b.failure(noMutant, r); how != "" {
				return "", fmt.Errorf("a test fails when it runs alone, with nothing removed: %s", how)
			}
			b.passesAlone[r] = true
		}
		return how, nil
	}
	return "", nil
}

const noMutant = -1

// complaints match the line that best says why a test failed, in order of preference.
var complaints = []*regexp.Regexp{
	regexp.MustCompile(`(leak: |panic: |fatal error: |SIG[A-Z]+: |native ledger ).*`),
	regexp.MustCompile(`(?s)(with no fault injected:|after failing ).{0,200}`),
	regexp.MustCompile(`(?s)\.go:\d+: .{0,200}`),
	regexp.MustCompile(`(?s).{0,200}$`),
}

func (b *testBinary) failure(id int, r reach) string {
	limit := time.Minute + 10*r.took
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	out, err := b.run(ctx, replay.Pattern(r.test), fmt.Sprint(mutantEnv, "=", id), "SAFEHANDLE_FAULT="+r.fault)
	if ctx.Err() != nil {
		return fmt.Sprintf("%s: no end within %v", r.test, limit)
	}
	if err == nil || strings.Contains(out, "names none of this sweep's points") {
		return ""
	}
	var how string
	for _, c := range complaints {
		how = cmp.Or(how, c.FindString(out))
	}
	return fmt.Sprintf("%s: %.160s", r.test, strings.Join(strings.Fields(how), " "))
}
