package hdf5fuzz_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// protections has each thing in package disk that only a crash can show the need of.
var protections = []struct{ name, file, code, without string }{
	{"the sync of the log", "commit.go", "f.medium.sync() // the log", "unless(%q, f.medium.sync)"},
	{"the sync of the changes", "commit.go", "f.medium.sync(); err != nil { // the changes", "unless(%q, f.medium.sync); err != nil {"},
	{"the sync of a draft", "draft.go", "f.medium.sync(); err != nil { // the draft", "unless(%q, f.medium.sync); err != nil {"},
	{"the sync of its folder", "draft.go", "syncFolder(f.draft.path)", "unless(%q, func() error { return syncFolder(f.draft.path) })"},
	{"the checksums of the log", "log.go", "return computed == le.Uint32(stored)", "return without == %q || computed == le.Uint32(stored)"},
}

const switchSource = `package disk
import "os"
var without = os.Getenv("SAFEHANDLE_WITHOUT")
func unless(name string, f func() error) error { if without == name { return nil }; return f() }
`

// This builds the tests again, so it runs only if SAFEHANDLE_CRASH_MUTANTS is
// set, as by "make test-crashes".
func TestCrashSweepFailsWithoutEachProtection(t *testing.T) {
	if os.Getenv("SAFEHANDLE_CRASH_MUTANTS") == "" {
		t.Skip("run make test-crashes")
	}
	pkg, err := filepath.Abs("../../hdf5x/internal/disk")
	check(t, err)
	sources := map[string]string{"switch.go": switchSource}
	for _, p := range protections {
		if sources[p.file] == "" {
			source, err := os.ReadFile(filepath.Join(pkg, p.file))
			check(t, err)
			sources[p.file] = string(source)
		}
		if strings.Count(sources[p.file], p.code) != 1 {
			t.Fatalf("%s does not have %q just once", p.file, p.code)
		}
		sources[p.file] = strings.Replace(sources[p.file], p.code, fmt.Sprintf(p.without, p.name), 1)
	}
	dir, replace := t.TempDir(), make(map[string]string)
	for file, source := range sources {
		replace[filepath.Join(pkg, file)] = filepath.Join(dir, file)
		check(t, os.WriteFile(filepath.Join(dir, file), []byte(source), 0o600))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	check(t, err)
	check(t, os.WriteFile(dir+"/overlay.json", overlay, 0o600))
	if out, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", dir+"/overlay.json", "-o", dir+"/test").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	sweep := func(without string) (string, error) {
		cmd := exec.Command(dir+"/test", "-test.run=^TestEveryCrashLeavesOneCommit$")
		cmd.Env = append(os.Environ(), "SAFEHANDLE_WITHOUT="+without)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	if out, err := sweep("nothing"); err != nil {
		t.Fatalf("with every protection: %v\n%s", err, out)
	}
	for _, p := range protections {
		if out, err := sweep(p.name); err == nil || !strings.Contains(out, "power cut") {
			t.Errorf("without %s, no power cut does harm: %v\n%s", p.name, err, out)
		} else {
			t.Logf("without %s, %d sweeps fail", p.name, strings.Count(out, "replay:"))
		}
	}
}
