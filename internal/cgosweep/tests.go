//go:build linux && cgo

package cgosweep

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// A test is a top-level test, example or fuzz target.
type test struct {
	*pkg
	name    string
	pattern string // selects it, or those of its subtests that -run does

	// What the survey saw.
	clean outcome
	once  bool      // it cannot run twice in one process
	left  []holding // by one run, cgo.Handles too

	// What became of blocks with no fault, by the ID of the site that allocated them.
	frees map[uint64]free
	usual map[uint64]int64 // how many were left
	leaky map[uint64]bool
}

var testName = regexp.MustCompile(`(?m)^(Test|Example|Fuzz)[\pL\pN_]*$`)

// listTests asks the binary for its tests, and keeps those that -run selects.
func (p *pkg) listTests(ctx context.Context) error {
	var names []string
	err := p.inWorkDir(func(dir string) error {
		ctx, cancel := context.WithTimeout(ctx, p.Timeout)
		defer cancel()
		cmd := exec.CommandContext(ctx, p.binary, "-test.list=.")
		cmd.Dir = dir
		out, err := output(cmd)
		if names = testName.FindAllString(string(out), -1); err == nil && !slices.Contains(names, roundTest) {
			err = fmt.Errorf("TestMain did not run them\n%s", out)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot list its tests: %w", err)
	}
	for _, name := range names {
		pattern, _ := narrow(p.Run, name) // Run has checked it
		if pattern != "" && name != roundTest && name != roundFuzz && name != endExample {
			p.tests = append(p.tests, &test{pkg: p, name: name, pattern: pattern})
		}
	}
	if len(p.tests) == 0 {
		p.Skipped = "no tests to run"
	}
	return nil
}

// narrow returns the -run pattern for what run selects of one top-level test, or "" for nothing.
func narrow(run, name string) (string, error) {
	var kept []string
	for _, choice := range splitPattern(run, '|') {
		levels := splitPattern(choice, '/')
		for _, level := range levels {
			if _, err := regexp.Compile(level); err != nil {
				return "", err
			}
		}
		if regexp.MustCompile(levels[0]).MatchString(name) {
			levels[0] = "^" + name + "$"
			kept = append(kept, strings.Join(levels, "/"))
		}
	}
	return strings.Join(kept, "|"), nil
}

// splitPattern cuts a regular expression at each separator outside brackets, as package testing does.
func splitPattern(pattern string, separator byte) (parts []string) {
	start, groups, inClass := 0, 0, false
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '[' || inClass:
			inClass = c != ']'
		case c == '(':
			groups++
		case c == ')':
			groups--
		case c == separator && groups == 0:
			parts, start = append(parts, pattern[start:i]), i+1
		}
	}
	return append(parts, pattern[start:])
}
