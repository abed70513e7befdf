package main

import (
	"strings"
)

// A Case is one operation, done by this library and by its peers.
type Case struct {
	Name  string // "package/what one operation does"
	Ours  func(*B)
	Peers []Peer

	// Bytes, if set, is how much data one operation moves.
	Bytes int64
	// Input, if set, writes a file at path before any side starts. Each side
	// finds its own copy, named "input", in its folder.
	Input func(path string)
}

func (c Case) section() string {
	section, _, _ := strings.Cut(c.Name, "/")
	return section
}

func (c Case) title() string { return strings.TrimPrefix(c.Name, c.section()+"/") }

// A Peer is another way to do a case's operation.
type Peer struct {
	name     string
	language language
	target   float64 // the least speed-up over this peer that will do, or 0
	start    func(w *workshop, dir string) (side, error)
}

type language string

const (
	langGo     language = "Go"
	langC      language = "C"
	langPython language = "Python"
)

// Go returns a peer that runs f in this process.
func Go(name string, f func(*B)) Peer {
	return Peer{name: name, language: langGo, start: func(_ *workshop, dir string) (side, error) {
		return startGo(f, dir)
	}}
}

// C returns a peer that runs BENCH(function) of peers/FILE.c. An argument is an
// integer, a string, or a func() string to call when the case starts.
func C(file, function string, args ...any) Peer {
	return external(langC, file+".c", function, args)
}

// Python returns a peer that runs a function of peers/FILE.py, with arguments
// as for [C]. Its target starts as Faster(1).
func Python(file, function string, args ...any) Peer {
	return external(langPython, file+".py", function, args).Faster(1)
}

func external(l language, file, function string, args []any) Peer {
	return Peer{name: string(l), language: l, start: func(w *workshop, dir string) (side, error) {
		return w.start(file, function, dir, args)
	}}
}

// Named sets what the report calls the peer.
func (p Peer) Named(name string) Peer {
	p.name = name
	return p
}

// Faster sets the target: ours is at least this many times as fast as the peer.
func (p Peer) Faster(times float64) Peer {
	p.target = times
	return p
}

// Within sets the target: ours takes at most this many times the peer's time.
func (p Peer) Within(times float64) Peer { return p.Faster(1 / times) }

var (
	cases        []Case
	descriptions = map[string][]func() string{}
)

// add registers cases. The report keeps their order within a section.
func add(c ...Case) { cases = append(cases, c...) }

// describe registers a line for the report's heading, such as a library's
// version. It is asked for only if a case of the section has run.
func describe(section string, line func() string) {
	descriptions[section] = append(descriptions[section], line)
}

// A failure is the panic with which check abandons a case.
type failure struct{ error }

// check fails the case if err is not nil.
func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// must returns v, or fails the case if err is not nil.
func must[T any](v T, err error) T {
	check(err)
	return v
}

// attempt calls f, and returns the error of a check that fails in it.
func attempt(f func()) (err error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case failure:
			err = p.error
		default:
			panic(p)
		}
	}()
	f()
	return nil
}
