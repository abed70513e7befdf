package main

import (
	"bufio"
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

//go:embed peers
var peerFiles embed.FS

// A workshop is the temporary folder of one run, and the peer processes built
// in it. A process serves case after case, because Python is slow to start.
type workshop struct {
	dir       string
	idle      map[string][]*process // by source file
	greetings []string              // what the processes said about themselves
}

// newWorkshop copies the peers folder of each source into a temporary folder.
func newWorkshop(sources ...fs.FS) (*workshop, error) {
	dir, err := os.MkdirTemp("", "safehandle-bench-")
	if err != nil {
		return nil, err
	}
	w := &workshop{dir: dir, idle: map[string][]*process{}}
	for _, source := range sources {
		if err := os.CopyFS(dir, source); err != nil {
			return nil, errors.Join(err, w.close())
		}
	}
	return w, nil
}

func (w *workshop) close() error {
	var errs []error
	for _, processes := range w.idle {
		for _, p := range processes {
			errs = append(errs, p.in.Close(), p.cmd.Wait())
		}
	}
	return errors.Join(append(errs, os.RemoveAll(w.dir))...)
}

// start runs a function of a C or Python file as far as its loop.
func (w *workshop) start(file, function, dir string, args []any) (side, error) {
	fields := []string{function, dir}
	for _, arg := range args {
		if lazy, ok := arg.(func() string); ok {
			if err := attempt(func() { arg = lazy() }); err != nil {
				return nil, err
			}
		}
		fields = append(fields, fmt.Sprint(arg))
	}
	p, err := w.processFor(file)
	if err != nil {
		return nil, err
	}
	if err := p.expect(strings.Join(fields, "\t"), "ready"); err != nil {
		return nil, err
	}
	return p, nil
}

func (w *workshop) processFor(file string) (*process, error) {
	if idle := w.idle[file]; len(idle) > 0 {
		w.idle[file] = idle[1:]
		return idle[0], nil
	}
	cmd, err := peerCommand(filepath.Join(w.dir, "peers", file))
	if err != nil {
		return nil, err
	}
	p := &process{cmd: cmd}
	p.release = func() { w.idle[file] = append(w.idle[file], p) }
	greeting, err := p.launch()
	if err != nil {
		return nil, err
	}
	if !slices.Contains(w.greetings, greeting) {
		w.greetings = append(w.greetings, greeting)
	}
	return p, nil
}

// peerCommand returns the command that serves a source file, which it compiles
// if need be.
func peerCommand(source string) (*exec.Cmd, error) {
	dir := filepath.Dir(source)
	program, isC := strings.CutSuffix(source, ".c")
	if !isC {
		python := cmp.Or(os.Getenv("PYTHON"), "/usr/bin/python3")
		return exec.Command(python, filepath.Join(dir, "bench.py"), source), nil
	}
	if _, err := os.Stat(program); err == nil {
		return exec.Command(program), nil
	}
	text, err := os.ReadFile(source)
	if err != nil {
		return nil, err
	}
	cc := strings.Fields(cmp.Or(os.Getenv("CC"), "cc"))
	cc = append(cc, "-O2", "-Wall", "-o", program, source, filepath.Join(dir, "bench.c"))
	first, _, _ := strings.Cut(string(text), "\n")
	if packages, ok := strings.CutPrefix(first, "// pkg-config:"); ok {
		flags, err := output(append([]string{"pkg-config", "--cflags", "--libs"}, strings.Fields(packages)...))
		if err != nil {
			return nil, err
		}
		cc = append(cc, strings.Fields(flags)...)
	}
	if _, err := output(append(cc, "-lm")); err != nil {
		return nil, err
	}
	return exec.Command(program), nil
}

func output(command []string) (string, error) {
	out, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command[0], err, out)
	}
	return string(out), nil
}

// A process is a side that speaks the peer protocol.
type process struct {
	cmd     *exec.Cmd
	in      io.WriteCloser
	out     *bufio.Scanner
	stderr  bytes.Buffer
	release func() // offers the process to the next case
}

func (p *process) launch() (greeting string, err error) {
	p.cmd.Stderr = &p.stderr
	if p.in, err = p.cmd.StdinPipe(); err != nil {
		return "", err
	}
	out, err := p.cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	p.out = bufio.NewScanner(out)
	if err := p.cmd.Start(); err != nil {
		return "", err
	}
	return p.answer()
}

func (p *process) answer() (string, error) {
	if !p.out.Scan() {
		return "", p.abandon("gave no answer")
	}
	return p.out.Text(), nil
}

// abandon ends the process, and returns an error with its last words.
func (p *process) abandon(why string) error {
	_ = p.cmd.Process.Kill() // it has usually exited already
	return fmt.Errorf("%s: %w\n%s", why, p.cmd.Wait(), bytes.TrimSpace(p.stderr.Bytes()))
}

func (p *process) ask(line string) (string, error) {
	fmt.Fprintln(p.in, line) // if this fails, there will be no answer
	return p.answer()
}

func (p *process) expect(line, want string) error {
	got, err := p.ask(line)
	if err == nil && got != want {
		return p.abandon(fmt.Sprintf("answered %q, not %q", got, want))
	}
	return err
}

func (p *process) run(n int) (sample, error) {
	start := time.Now()
	answer, err := p.ask(strconv.Itoa(n))
	if err != nil {
		return sample{}, err
	}
	ns, err := strconv.ParseInt(answer, 10, 64)
	if err != nil {
		return sample{}, p.abandon(fmt.Sprintf("answered %q, not a time", answer))
	}
	return sample{elapsed: time.Duration(ns), wall: time.Since(start)}, nil
}

func (p *process) stop() error {
	if err := p.expect("0", "done"); err != nil {
		return err
	}
	p.release()
	return nil
}
