// Mutants tests the tests. It removes each clean-up call from some packages in
// turn, and requires a sweep to fail without it:
//
//	go run ./internal/mutants -tests ./fuzz/hdf5fuzz ./hdf5x/...
//
// A clean-up is a call of a function with a name such as Close, release or
// Unpin, or of Scope.Add. A program that lacks one is a mutant.
//
// The tests are built once, with a switch around every clean-up, and no file is
// changed. One run notes which tests reach which clean-ups. Each mutant then runs
// only those tests, until one fails.
//
// Mutants exits with status 1 if a mutant survives or no test reaches it, unless
// excused.txt gives the reason.
package main

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
)

//go:embed excused.txt
var excusedText string

type options struct {
	packages []string // to mutate
	tests    string   // the package whose tests judge
	run      string   // which of them
	only     string   // which mutants
	excused  string   // as in excused.txt
}

func main() {
	o := options{excused: excusedText}
	flag.StringVar(&o.tests, "tests", "", "the `package` whose tests must catch the mutants")
	flag.StringVar(&o.run, "run", "^TestSweep|LeaksNothing", "run only the tests that match this `regexp`")
	flag.StringVar(&o.only, "only", "", "try only the mutants whose line in the report matches this `regexp`")
	flag.Parse()
	if o.packages = flag.Args(); o.tests == "" || len(o.packages) == 0 {
		fmt.Fprintln(os.Stderr, "usage: mutants -tests PACKAGE [flags] PACKAGE...")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if err := run(os.Stdout, o); err != nil {
		fmt.Fprintln(os.Stderr, "mutants:", err)
		os.Exit(1)
	}
}

const (
	caught    = "caught"
	excused   = "excused"
	survived  = "SURVIVED"
	unreached = "UNREACHED"
)

func run(out io.Writer, o options) (err error) {
	only, err := regexp.Compile(o.only)
	if err != nil {
		return err
	}
	excuses, err := parseExcuses(o.excused)
	if err != nil {
		return err
	}
	cleanups, err := findCleanups(o.packages)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "mutants")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	tests, err := buildTests(dir, o.tests, cleanups)
	if err != nil {
		return err
	}
	reaches, err := tests.survey(o.run)
	if err != nil {
		return err
	}

	count := make(map[string]int)
	for id, c := range cleanups {
		if !only.MatchString(c.String()) {
			continue
		}
		verdict, why := unreached, ""
		if reason, ok := excuses[c.name()]; ok {
			verdict, why = excused, reason
		} else if len(reaches[id]) > 0 {
			if why, err = tests.catch(id, reaches[id]); err != nil {
				return err
			}
			if verdict = caught; why == "" {
				verdict = survived
			}
		}
		count[verdict]++
		fmt.Fprintln(out, strings.TrimSpace(fmt.Sprintf("%-9s %v\n          %s", verdict, c, why)))
	}
	fmt.Fprintf(out, "%d caught, %d excused, %d survived, %d unreached\n", count[caught], count[excused], count[survived], count[unreached])
	switch {
	case len(count) == 0:
		return errors.New("found no clean-up to remove")
	case count[survived]+count[unreached] > 0:
		return errors.New("add a scenario that needs each of those clean-ups, or a reason to excused.txt")
	}
	return nil
}

// parseExcuses reads paragraphs, each a comment with a reason and then the names of its mutants.
func parseExcuses(text string) (map[string]string, error) {
	excuses := make(map[string]string)
	for paragraph := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		lines := strings.Split(paragraph, "\n")
		first := slices.IndexFunc(lines, func(l string) bool { return !strings.HasPrefix(l, "# ") })
		if first < 0 || paragraph == "" {
			continue
		}
		if first == 0 {
			return nil, fmt.Errorf("%s is excused with no reason", lines[0])
		}
		for _, name := range lines[first:] {
			excuses[name] = strings.ReplaceAll(strings.Join(lines[:first], ""), "# ", " ")[1:]
		}
	}
	return excuses, nil
}
