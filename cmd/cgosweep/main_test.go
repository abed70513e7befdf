//go:build linux && cgo

package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/internal/cgosweep"
)

// module is a copy of testdata, as an old module in a folder with a space in its name.
var module string

// TestMain installs the command, and the tests run it from a shell.
func TestMain(m *testing.M) {
	temp, err := os.MkdirTemp("", "cgosweep-test")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(temp) }()
	module = filepath.Join(temp, "my bindings")
	err = errors.Join(os.CopyFS(module, os.DirFS("testdata")), os.Setenv("GOBIN", temp), os.Setenv("PATH", temp+":"+os.Getenv("PATH")), os.Unsetenv("GITHUB_ACTIONS"))
	out, shellErr := exec.Command("sh", "-ec", `go install . && root=$(cd ../.. && pwd) && cd "$0"
		printf 'module example.com/bindings\ngo 1.17\n' > go.mod && go work init . "$root"
		yes '// more of the library' | head -n 10000 >> vendored/library.c`, module).CombinedOutput()
	if err = errors.Join(err, shellErr); err != nil {
		log.Panicf("%v\n%s", err, out)
	}
	m.Run()
}

// shell returns a command's standard output and error.
func shell(t *testing.T, wantStatus int, command string) (stdout, stderr string) {
	t.Helper()
	var out, errOut strings.Builder
	cmd := exec.Command("sh", "-c", command)
	cmd.Dir, cmd.Stdout, cmd.Stderr = module, &out, &errOut
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != wantStatus {
		t.Fatalf("%s: %v, want status %d\n%s%s", command, err, wantStatus, &out, &errOut)
	}
	return out.String(), errOut.String()
}

func sweep(t *testing.T, wantStatus int, args string) (report cgosweep.Report) {
	t.Helper()
	out, _ := shell(t, wantStatus, "cgosweep -json "+args)
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return report
}

// marked returns "file:line: kind" for each line of the files that has the mark.
func marked(t *testing.T, mark string, files ...string) (want []string) {
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join("testdata", file))
		if err != nil {
			t.Fatal(err)
		}
		for i, line := range strings.Split(string(text), "\n") {
			if _, kind, ok := strings.Cut(line, "// "+mark+": "); ok {
				want = append(want, fmt.Sprintf("%s:%d: %s", file, i+1, kind))
			}
		}
	}
	return want
}

func wantFindings(t *testing.T, findings []cgosweep.Finding, want []string) {
	t.Helper()
	var got []string
	for _, f := range findings {
		got = append(got, fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Kind))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s\n%+v", strings.Join(got, "\n"), strings.Join(want, "\n"), findings)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in\n%s", part, text)
		}
	}
}

func TestFindsEachPlantedBugOnce(t *testing.T) {
	t.Parallel()
	report := sweep(t, exitFindings, "-p 4 ./buggy ./pure")
	wantFindings(t, report.Findings, marked(t, "want", "buggy/buggy.go", "pure/pure.go"))
	wantFindings(t, report.Library, nil)

	// TestPair makes 500 allocations at one site.
	if p := report.Packages[0]; p.Faults > 3*p.Sites {
		t.Errorf("%d faults for %d sites", p.Faults, p.Sites)
	}
	i := slices.IndexFunc(report.Findings, func(f cgosweep.Finding) bool { return f.Kind == "double free" })
	out, _ := shell(t, exitFindings, report.Findings[max(i, 0)].Replay)
	wantText(t, out, marked(t, "want", "buggy/buggy.go")[max(i, 0)], "freed:", "failed:", "buggy.step (buggy.go:", "\n1 finding in")
}

func TestSoundCodeWithCarelessTestsPasses(t *testing.T) {
	t.Parallel()
	report := sweep(t, exitClean, "-p 4 ./sound")
	p := report.Packages[0]
	if p.Tests != 15 || p.Sites != 10 || p.Faults < p.Sites || len(p.Notes) != 1 || !strings.HasSuffix(p.Notes[0], "skip themselves: TestSkips") {
		t.Errorf("%+v", p)
	}
	if _, err := os.Stat(filepath.Join(module, "sound/left-behind")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a test's file is in the module: %v", err)
	}
}

func TestFindsLeakedHDF5IDs(t *testing.T) {
	t.Parallel()
	wantFindings(t, sweep(t, exitFindings, "-fault none ./ids").Findings, marked(t, "want with no fault", "ids/ids.go"))
}

func TestLibrarysOwnCrashIsApartAndShardsAddUp(t *testing.T) {
	t.Parallel()
	var sites, strict []int
	var findings []cgosweep.Finding
	for _, share := range []string{"1/2", "2/2"} {
		report := sweep(t, exitFindings, "./vendored -shard "+share)
		findings, sites = append(findings, report.Findings...), append(sites, report.Packages[0].Sites)
		for _, f := range report.Library {
			wantText(t, fmt.Sprint(f.Stacks), "counter_new (library.c:12)")
			strict = append(strict, len(sweep(t, exitFindings, strings.TrimPrefix(f.Replay, "cgosweep")+" -strict").Library))
		}
	}
	slices.SortFunc(findings, func(a, b cgosweep.Finding) int { return cmp.Compare(a.Line, b.Line) })
	findings = slices.CompactFunc(findings, func(a, b cgosweep.Finding) bool { return a.Line == b.Line && a.Kind == b.Kind })
	wantFindings(t, findings, marked(t, "want", "vendored/vendored.go"))
	if sites[0]+sites[1] != 4 || len(strict) == 0 || slices.Max(strict) != 0 {
		t.Errorf("sites %v; library findings with -strict %v", sites, strict)
	}
}

func TestBaselineExcusesOnlyOldFindings(t *testing.T) {
	t.Parallel()
	command := "cgosweep -tags extra -baseline " + filepath.Join(t.TempDir(), "baseline") + " ./buggy -run "
	out, _ := shell(t, exitClean, command+"Tagged/strings -update")
	wantText(t, out, "0 findings, and 2 in the baseline")

	out, progress := shell(t, exitFindings, `GITHUB_ACTIONS=true GITHUB_WORKSPACE="${PWD%/*}" `+command+"Tagged")
	wantText(t, out, "1 finding, and 2 in the baseline")
	wantText(t, progress, "running tests, 1 of 1 done")
	annotation := regexp.MustCompile(`(?m)^::error file=my bindings/buggy/buggy.go,line=\d+,title=cgosweep%3A cgo.Handle leak::.*%0A +replay: cgosweep .*-tags=extra`)
	if strings.Count(out, "::error") != 1 || !annotation.MatchString(out) || !strings.HasPrefix(out, "buggy/buggy.go:") {
		t.Errorf("want the one new finding, and its annotation:\n%s", out)
	}
}

func TestPackagesThatCannotBeSweptGetPlainMessages(t *testing.T) {
	t.Parallel()
	out, _ := shell(t, exitError, "cgosweep ./broken ./untested ./onlygo ./idle ./missing")
	wantText(t, out, "broken: does not build", "undeclared", "untested: no test files", "onlygo: never reaches C", "idle: never reaches C's allocator", "missing: does not build")
	shell(t, exitClean, "cgosweep ./untested ./onlygo")
}

func TestTimeLimitSaysWhatIsLeft(t *testing.T) {
	t.Parallel()
	baseline := filepath.Join(t.TempDir(), "baseline")
	out, errOut := shell(t, exitError, "cgosweep -time 1ms -run Waits ./buggy -update -baseline "+baseline)
	wantText(t, out+errOut, "stopped early, with 1 test", "the baseline is unchanged")
	_, errOut = shell(t, exitError, "cgosweep -time 1ns -run Waits ./buggy")
	wantText(t, errOut, "no allocation was failed")
}

func TestBadFlagsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"-shard 3/2":                          "want i/n",
		"-update":                             "needs -baseline",
		"-baseline nowhere":                   "-update makes a baseline",
		"-baseline go.mod":                    "not a cgosweep baseline",
		"-baseline go.mod -update ./untested": "not a cgosweep baseline",
		"-baseline b -update -shard 1/2":      "needs a whole sweep",
		"-p 0":                                "must be positive",
		"-run '(' ./untested":                 "-run: ",
	} {
		_, errOut := shell(t, exitError, "cgosweep "+args)
		wantText(t, errOut, want)
	}
}
