//go:build linux && cgo

package cgosweep

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/safehandle/safehandle/internal/heap"
	"github.com/safehandle/safehandle/internal/heap/probe"
)

// A listed package is what go list says of one.
type listed struct {
	ImportPath, Name, Dir, ForTest string
	Standard, DepOnly              bool
	Imports, Deps                  []string
	Error                          *struct{ Err string }
	DepsErrors                     []struct{ Err string }
}

// callsC reports whether the package reaches C, through cgo, SWIG or purego.
func (l listed) callsC() bool {
	return !l.Standard && (slices.Contains(l.Imports, "C") || slices.Contains(l.Imports, "runtime/cgo"))
}

// A pkg is a package under test.
type pkg struct {
	*sweep
	listed
	Summary

	folder   string // for its files, within the sweep's
	binary   string
	symbols  *heap.Symbols
	tests    []*test
	workDirs chan *workDir
	sites    map[siteKey]*site
}

// A toolchain is the part of go env that a sweep needs.
type toolchain struct {
	CC, GOROOT, GOMODCACHE string
	CFlags                 string `json:"CGO_CFLAGS"`
}

// output runs a program. If that fails, the error is what it printed.
func output(cmd *exec.Cmd) ([]byte, error) {
	out, err := cmd.Output()
	if exit := (*exec.ExitError)(nil); errors.As(err, &exit) {
		err = fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, bytes.TrimSpace(append(out, exit.Stderr...)))
	}
	return out, err
}

func goCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=1")
	return cmd
}

// withTags leaves -tags out unless it was given, so that one in GOFLAGS holds.
func (s *sweep) withTags(args ...string) []string {
	if s.Tags != "" {
		args = append(args, "-tags="+s.Tags)
	}
	return args
}

// build returns the packages that the patterns match, each with its tests or with
// the reason why it is not swept.
func (s *sweep) build(ctx context.Context) (packages []*pkg, err error) {
	var tools toolchain
	env, err := output(goCommand(ctx, "env", "-json"))
	if err == nil {
		err = json.Unmarshal(env, &tools)
	}
	if err != nil {
		return nil, err
	}
	list, err := output(goCommand(ctx, append(s.withTags("list", "-e", "-deps", "-test", "-json"), s.Patterns...)...))
	if err != nil {
		return nil, err
	}
	all, cDirs := map[string]listed{}, []string(nil)
	for decoder := json.NewDecoder(bytes.NewReader(list)); decoder.More(); {
		var l listed
		if err := decoder.Decode(&l); err != nil {
			return nil, fmt.Errorf("go list: %w", err)
		}
		if all[l.ImportPath] = l; l.callsC() {
			cDirs = append(cDirs, l.Dir)
		}
		if !l.DepOnly && l.ForTest == "" && !strings.HasSuffix(l.ImportPath, ".test") {
			packages = append(packages, &pkg{sweep: s, listed: l, Summary: Summary{Package: l.ImportPath}, sites: map[siteKey]*site{}})
		}
	}
	if len(packages) == 0 {
		return nil, fmt.Errorf("no package matches %s", strings.Join(s.Patterns, " "))
	}

	owners := newOwners(cDirs)
	for i, p := range packages {
		s.Progress(Progress{Stage: "building " + p.ImportPath, Done: i, Total: len(packages)})
		main, hasTests := all[p.ImportPath+".test"]
		switch {
		case p.listed.Error != nil:
			p.Summary.Error = "does not build: " + p.listed.Error.Err
		case !hasTests:
			p.Skipped = "no test files"
		case len(main.DepsErrors) == 0 && !slices.ContainsFunc(main.Deps, func(dep string) bool { return all[dep].callsC() }):
			p.Skipped = "never reaches C: nothing that it imports uses cgo or purego"
		case strings.HasPrefix(p.Dir, tools.GOMODCACHE+"/"):
			p.Summary.Error = "is in the module cache, where go lets no hook be added: sweep a copy of " + p.Dir
		default:
			if err := s.buildAllocator(ctx, tools); err != nil {
				return nil, err
			}
			if err := p.build(ctx, tools, owners); err != nil {
				p.Summary.Error = err.Error()
			}
		}
	}
	return packages, ctx.Err()
}

// buildAllocator compiles the library to preload, once.
func (s *sweep) buildAllocator(ctx context.Context, tools toolchain) error {
	if s.library != "" {
		return nil
	}
	dir := filepath.Join(s.temp, "allocator")
	if err := os.CopyFS(dir, heap.Sources); err != nil {
		return err
	}
	files, _ := fs.Glob(heap.Sources, "*.c") // the pattern is valid
	s.library = filepath.Join(dir, "cgosweep.so")
	// The default model of thread-local storage may call malloc.
	const flags = " -O2 -shared -fPIC -fexceptions -ftls-model=initial-exec -pthread -DSH_PRELOAD "
	args := strings.Fields(tools.CC + flags + strings.Join(files, " ") + " -ldl -o cgosweep.so")
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir = dir
	_, err := output(cmd)
	return err
}

// The names of the hooks.
const roundTest, roundFuzz, endExample = "TestCgosweepRound", "FuzzCgosweepRound", "Example_cgosweepEnd"

// hooks is an external test file, so the package itself is the one that go test
// has cached. Its name sorts last, and examples run after all tests. main.examples
// is their list in the file that go test generates.
const hooks = `package %s_test

import (
	cgosweepTesting "testing"
	_ "unsafe"

	cgosweepProbe %q
)

//go:linkname cgosweepExamples main.examples
var cgosweepExamples []cgosweepTesting.InternalExample

func init() {
	cgosweepExamples = cgosweepProbe.Repeat(cgosweepExamples)
	cgosweepProbe.Begin()
}

func ` + roundTest + `(*cgosweepTesting.T) { cgosweepProbe.Round() }

func ` + roundFuzz + `(f *cgosweepTesting.F) { cgosweepProbe.Round(); f.SkipNow() }

func ` + endExample + `() {
	cgosweepProbe.End()
	// Output:
}
`

// writeOverlay returns the file that makes go see the hooks in the package's folder.
func (p *pkg) writeOverlay() (string, error) {
	const probeDir = "cgosweep_probe"
	hookFile, overlayFile := filepath.Join(p.folder, "hooks_test.go"), filepath.Join(p.folder, "overlay.json")
	replace := map[string]string{filepath.Join(p.Dir, "zzzz_cgosweep_test.go"): hookFile}
	files, _ := fs.Glob(probe.Sources, "*.go") // the pattern is valid
	for _, name := range files {
		replace[filepath.Join(p.Dir, probeDir, name)] = filepath.Join(p.folder, probeDir, name)
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	return overlayFile, errors.Join(err,
		os.CopyFS(filepath.Join(p.folder, probeDir), probe.Sources),
		os.WriteFile(hookFile, fmt.Appendf(nil, hooks, p.Name, p.ImportPath+"/"+probeDir), 0o600),
		os.WriteFile(overlayFile, overlay, 0o600))
}

// build makes the test binary and lists its tests.
func (p *pkg) build(ctx context.Context, tools toolchain, owners *owners) (err error) {
	if p.folder, err = os.MkdirTemp(p.temp, "package"); err != nil {
		return err
	}
	overlay, err := p.writeOverlay()
	if err != nil {
		return err
	}
	// -rdynamic lets the allocator tell cgo's own calls by their names.
	p.binary = filepath.Join(p.folder, p.Name+".test")
	cmd := goCommand(ctx, append(p.withTags("test", "-c", "-o", p.binary, "-overlay", overlay, "-vet=off", "-trimpath=false",
		"-ldflags=-linkmode=external -extldflags=-rdynamic -compressdwarf=false"), p.ImportPath)...)
	if !slices.Contains(strings.Fields(tools.CFlags), "-g") {
		cmd.Env = append(cmd.Env, "CGO_CFLAGS="+tools.CFlags+" -g")
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("does not build: %w\n%s", err, bytes.TrimSpace(out))
	}

	file, err := elf.Open(p.binary)
	if err != nil {
		return err
	}
	defer file.Close()
	if !usesSharedMalloc(file) {
		return errors.New("cannot see its allocations: the test binary is static, or has a malloc of its own")
	}
	info, err := newDebugInfo(file, tools.GOROOT, owners)
	if err != nil {
		return err
	}
	p.symbols = heap.NewSymbols(p.binary, info)

	p.workDirs = make(chan *workDir, p.Parallel)
	for i := range p.Parallel {
		p.workDirs <- &workDir{source: p.Dir, root: filepath.Join(p.folder, fmt.Sprint("work", i))}
	}
	return p.listTests(ctx)
}

func usesSharedMalloc(file *elf.File) bool {
	symbols, _ := file.DynamicSymbols() // a static file has none
	return slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == "malloc" && s.Section == elf.SHN_UNDEF })
}
