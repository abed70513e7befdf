//go:build linux && cgo

package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/safehandle/safehandle/internal/cgosweep"
	"github.com/safehandle/safehandle/internal/shard"
)

const (
	exitClean = iota
	exitFindings
	exitError
)

type options struct {
	cgosweep.Config
	json, github, update bool
	baseline             string
}

func main() {
	status, err := run()
	if err != nil {
		fmt.Fprintln(os.Stderr, "cgosweep:", err)
		status = exitError
	}
	os.Exit(status)
}

func parseFlags() (o options, err error) {
	flag.StringVar(&o.Run, "run", "", "sweep only the tests that match `regexp`, as for go test")
	flag.StringVar(&o.Tags, "tags", "", "a comma-separated `list` of build tags")
	flag.BoolVar(&o.Short, "short", false, "tell long tests to shorten their run")
	flag.DurationVar(&o.TimeLimit, "time", 0, "stop this long after the build, and report what was found")
	flag.DurationVar(&o.Timeout, "timeout", 10*time.Minute, "how long one test may take with no fault")
	flag.IntVar(&o.Parallel, "p", runtime.GOMAXPROCS(0), "how many tests run at once")
	share := flag.String("shard", "1/1", "fail only share `i/n` of the allocation sites")
	flag.StringVar(&o.Fault, "fault", "", "replay: fail only the `site` that a finding names, or none")
	flag.BoolVar(&o.Strict, "strict", false, "count a library's own leaks, crashes and hangs as findings")
	flag.StringVar(&o.baseline, "baseline", "", "do not fail on the findings in `file`")
	flag.BoolVar(&o.update, "update", false, "write this sweep's findings to the baseline file")
	flag.BoolVar(&o.json, "json", false, "print the report as JSON")
	flag.BoolVar(&o.github, "github", os.Getenv("GITHUB_ACTIONS") == "true", "also print GitHub annotations; the default in GitHub Actions")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, "usage: cgosweep [flags] [packages]\n\nFinds leaks, double frees, bad writes, crashes and hangs in cgo packages, using their own tests.\n\n")
		flag.PrintDefaults()
	}
	// As for go test, flags may follow packages.
	for flag.Parse(); flag.NArg() > 0; _ = flag.CommandLine.Parse(flag.Args()[1:]) { // it exits on an error
		o.Patterns = append(o.Patterns, flag.Arg(0))
	}
	if o.Shard, err = shard.Parse(*share); err != nil {
		return o, fmt.Errorf("-shard %w", err)
	}
	switch {
	case o.Parallel < 1 || o.Timeout <= 0 || o.TimeLimit < 0:
		return o, errors.New("-p, -time and -timeout must be positive")
	case o.update && o.baseline == "":
		return o, errors.New("-update needs -baseline")
	case o.update && (!o.Shard.Whole() || o.Fault != ""):
		return o, errors.New("-update needs a whole sweep, without -shard or -fault")
	}
	return o, nil
}

func run() (status int, err error) {
	o, err := parseFlags()
	if err != nil {
		return 0, err
	}
	var known []string
	if o.baseline != "" && !o.update {
		if known, err = readBaseline(o.baseline); err != nil {
			return 0, err
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	meter := newMeter(os.Stderr)
	o.Progress = meter.show
	report, err := cgosweep.Run(ctx, o.Config)
	meter.clear()
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if report == nil {
		return 0, err
	}

	broken := slices.ContainsFunc(report.Packages, func(p cgosweep.Summary) bool { return p.Error != "" })
	if o.update && (broken || report.TestsLeft+report.FaultsLeft > 0) {
		err = errors.Join(err, errors.New("the baseline is unchanged, since the sweep was not whole"))
	} else if o.update {
		var writeErr error
		known, writeErr = writeBaseline(o.baseline, report.Findings)
		err = errors.Join(err, writeErr)
	}
	if report.TestsLeft > 0 && err == nil {
		err = errors.New("-time ran out before each test had run once, so no allocation was failed")
	}
	fresh := markKnown(report.Findings, known)

	if o.json {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "\t")
		err = errors.Join(err, encoder.Encode(report))
	} else {
		printReport(os.Stdout, report, o.Fault != "")
	}
	if o.github { // GitHub reads both streams, and JSON needs standard output to itself
		printAnnotations(map[bool]*os.File{false: os.Stdout, true: os.Stderr}[o.json], report.Findings)
	}
	switch {
	case broken:
		return exitError, err
	case fresh > 0:
		return exitFindings, err
	}
	return exitClean, err
}
