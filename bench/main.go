package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	pattern := flag.String("run", "", "run only the cases whose names match this `regexp`")
	quick := flag.Bool("quick", false, "measure briefly, for a rough figure")
	write := flag.Bool("write", false, "update the table in "+pagePath+", and its chart")
	profile := flag.String("cpuprofile", "", "write a CPU profile of the Go sides to this `file`")
	flag.Parse()
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; choose cases with -run", flag.Arg(0))
	}
	chosen, err := choose(cases, *pattern)
	if err != nil {
		return err
	}
	var page page
	if *write {
		if *pattern != "" {
			return errors.New("-write replaces the whole table, so it cannot go with -run")
		}
		if page, err = readPage(pagePath); err != nil {
			return fmt.Errorf("-write works in the repository's root: %w", err)
		}
	}
	p := fullPace
	if *quick {
		p = quickPace
	}
	if *profile != "" {
		p.profile = 0 // a process has one profiler
		f, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer f.Close()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	w, err := newWorkshop(peerFiles)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.close()) }()
	r, err := w.measureAll(os.Stdout, chosen, p)
	if err != nil || !*write {
		return err
	}
	return page.write(r)
}

// choose returns the cases that match pattern, section by section.
func choose(all []Case, pattern string) ([]Case, error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(slices.Clone(all), func(c Case) bool { return !re.MatchString(c.Name) })
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no case matches %q", pattern)
	}
	slices.SortStableFunc(chosen, func(a, b Case) int { return cmp.Compare(a.section(), b.section()) })
	return chosen, nil
}

// measureAll prints each result as it arrives. A case that fails does not stop
// the others, but a missed target is no failure: it may be the machine's fault.
func (w *workshop) measureAll(out io.Writer, chosen []Case, p pace) (report, error) {
	var r report
	printHeading(out)
	for _, c := range chosen {
		res, err := w.measure(c, p)
		if err != nil {
			fmt.Fprintf(out, "%s FAILED: %v\n", c.Name, err)
			continue
		}
		res.print(out)
		r.results = append(r.results, res)
	}
	setting, err := describeSetting(r.results, p)
	r.setting = append(setting, w.greetings...)
	r.printSummary(out)
	if failed := len(chosen) - len(r.results); failed > 0 {
		err = errors.Join(err, fmt.Errorf("%d of %d cases failed", failed, len(chosen)))
	}
	return r, err
}
