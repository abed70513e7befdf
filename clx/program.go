package clx

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/internal/cl"
)

// A Program is a set of kernels that has been built for a context's device.
type Program struct {
	object
	declared declarations
	warnings string // of the build that made its binary

	deferred *deferredProbe // if declared lacks its Types
}

// A Unit is compiled source that has yet to be linked.
type Unit struct {
	object
	source *source
}

// A source is all that the compiler is given.
type source struct {
	text, options string
	headers       []header
	complete      bool // it includes nothing but its headers
}

func newSource(text string, opts []BuildOption) (*source, error) {
	if strings.TrimSpace(text) == "" || strings.ContainsRune(text, 0) {
		return nil, invalid("the source is empty, or contains NUL")
	}
	cfg := configure(opts)
	if cfg.defines != "" {
		text = cfg.defines + "#line 1\n" + strings.TrimPrefix(text, "\uFEFF") // a byte order mark can only come first
	}
	complete := cfg.gather(text)
	return &source{text, cfg.options(), cfg.headers, complete}, cfg.err
}

func (s source) allText() string {
	for _, h := range s.headers {
		s.text += "\n" + h.text
	}
	return s.text
}

// plus returns s with more text at its end, and no warnings.
func (s source) plus(extra string) *source {
	s.text, s.options = s.text+extra, s.options+" -w"
	return &s
}

// asHeader returns a source that includes the text of s as one more header. An #include
// looks first beside the file that it is in, which is then among the other headers.
func (s source) asHeader() *source {
	const name = "clx_source.cl"
	s.headers = append(slices.Clip(s.headers), header{name, s.text})
	s.text = `#include "` + name + `"` + "\n"
	if !s.complete {
		s.options += " -I." // so that the working directory still comes last
	}
	return &s
}

// ownProgram makes a Program from what create returns. create may fill in the rest of it.
func (c *Context) ownProgram(op string, create func(p *Program) (cl.Object, error)) (*Program, error) {
	p := new(Program)
	o, err := c.own("clx.Program", func() (cl.Object, error) { return create(p) })
	p.object = o
	return made(p, op, "program", err)
}

// Build compiles and links source. If the compiler refuses it, the [Error] has its log.
//
// To learn a parameter's type that is not built in, the source is compiled a second
// time and a small kernel is run. That happens once, when a kernel with such a
// parameter is first asked for, or at once if the build is cached or may read files.
func (c *Context) Build(source string, opts ...BuildOption) (*Program, error) {
	c = orZero(c)
	return c.ownProgram("build", func(p *Program) (cl.Object, error) {
		s, err := newSource(source, opts)
		if err != nil {
			return cl.Object{}, err
		}
		entry := c.cacheEntry(s)
		if saved, err := os.ReadFile(entry); err == nil {
			if raw, err := c.load(p, saved); err == nil || errors.Is(err, fault.ErrInjected) {
				return raw, err
			}
			*p = Program{}
		}
		raw, err := c.build(s)
		if err != nil {
			return cl.Object{}, err
		}
		if entry == "" && s.repeatable() { // a later build of it will see the same types
			p.deferred = &deferredProbe{origin: c.originOf(s)}
			p.declared, err = c.declare(raw)
		} else if p.declared, err = c.declare(raw, c.originOf(s)); err == nil && entry != "" {
			var saved []byte
			if saved, err = c.save(raw, p); err == nil {
				_ = writeEntry(entry, saved) // the next build only takes longer
			} else if !errors.Is(err, fault.ErrInjected) {
				err = nil
			}
		}
		return unlessFailed(raw, err)
	})
}

func (c *Context) originOf(s *source) origin {
	return origin{s.allText(), func(extra string) (cl.Object, error) { return c.build(s.plus(extra)) }}
}

// Compile compiles source for [Context.Link].
func (c *Context) Compile(source string, opts ...BuildOption) (*Unit, error) {
	c = orZero(c)
	u := new(Unit)
	o, err := c.own("clx.Unit", func() (_ cl.Object, err error) {
		if u.source, err = newSource(source, opts); err != nil {
			return cl.Object{}, err
		}
		if c.device.quirks().mixesVersions {
			u.source.text += fmt.Sprintf("\n\nint clx_unit_%d(int clx_n) { return clx_n + 1; }\n", serials.Add(1))
		}
		return c.compile(u.source)
	})
	u.object = o
	return made(u, "compile", "program", err)
}

// Link links units into a program, which outlives them. Of the options it takes only [Flags].
func (c *Context) Link(units []*Unit, opts ...BuildOption) (*Program, error) {
	c, cfg := orZero(c), configure(opts)
	if cfg.err = cfg.onlyFlags(); len(units) == 0 {
		cfg.err = invalid("linking needs at least one unit")
	}
	uses := make([]use, len(units))
	for i, u := range units {
		uses[i].object = &orZero(u).object
	}
	return c.ownProgram("link", func(p *Program) (raw cl.Object, err error) {
		if cfg.err != nil {
			return raw, cfg.err
		}
		err = c.borrowAll(nil, uses, func() (err error) {
			raw, err = c.linkUnits(p, units, cfg.options())
			return err
		})
		return unlessFailed(raw, err)
	})
}

// linkUnits may return a program along with an error.
func (c *Context) linkUnits(p *Program, units []*Unit, options string) (raw cl.Object, err error) {
	raws, origins := make([]cl.Object, len(units)), make([]origin, len(units))
	for i, u := range units {
		if slices.Contains(raws, u.raw) { // Rusticl would deadlock
			return raw, invalid("unit %d is given twice", i)
		}
		raws[i] = u.raw
		origins[i] = origin{u.source.allText(), func(extra string) (cl.Object, error) {
			return c.compileAndLink(u.source.plus(extra), slices.Concat(raws[:i], raws[i+1:]), options)
		}}
	}
	if raw, err = c.link(raws, options); err == nil {
		p.declared, err = c.declare(raw, origins...)
	}
	return raw, err
}

func (c *Context) build(s *source) (cl.Object, error) {
	if len(s.headers) > 0 { // clBuildProgram takes none
		return c.compileAndLink(s, nil, "")
	}
	return c.translate(s, cl.Build)
}

func (c *Context) compileAndLink(s *source, others []cl.Object, options string) (cl.Object, error) {
	unit, err := c.compile(s)
	if err != nil {
		return cl.Object{}, err
	}
	program, err := c.link(append(others, unit), options)
	return unlessFailed(program, errors.Join(err, unit.Release()))
}

// translate makes a program from source, and builds or compiles it.
func (c *Context) translate(s *source, step func(program cl.Object, options string) error) (cl.Object, error) {
	text := s.text
	if c.device.quirks().cachesBlindly && !s.repeatable() {
		text += "\n\n// " + rand.Text() + "\n"
	}
	program, err := cl.CreateProgram(c.raw, text)
	if err != nil {
		return cl.Object{}, err
	}
	return unlessFailed(program, c.withLog(program, step(program, s.options)))
}

func (c *Context) compile(s *source) (cl.Object, error) {
	if len(s.headers) > 0 && c.device.quirks().prefersFiles {
		s = s.asHeader()
	}
	var headers []cl.Object
	unit, err := c.translate(s, func(program cl.Object, options string) error {
		var names []string
		for _, h := range s.headers {
			header, err := cl.CreateProgram(c.raw, h.text+"\n") // drivers refuse an empty source
			if err != nil {
				return err
			}
			headers, names = append(headers, header), append(names, h.name)
		}
		return cl.Compile(program, options, headers, names)
	})
	return unlessFailed(unit, errors.Join(err, cl.ReleaseAll(headers)))
}

func (c *Context) link(units []cl.Object, options string) (cl.Object, error) {
	program, log, err := cl.Link(c.raw, c.device.id, options, units)
	if err != nil {
		return cl.Object{}, &buildError{err, log}
	}
	return program, nil
}

// withLog adds the program's log to err. Failing to get it must not hide err.
func (c *Context) withLog(program cl.Object, err error) error {
	if err == nil {
		return nil
	}
	log, logErr := cl.BuildLog(program, c.device.id)
	if logErr != nil {
		log = "(no log: " + logErr.Error() + ")"
	}
	return &buildError{err, log}
}

// unlessFailed returns o, or releases it if there is an error.
func unlessFailed(o cl.Object, err error) (cl.Object, error) {
	if err != nil {
		return cl.Object{}, errors.Join(err, o.Release())
	}
	return o, nil
}

// Log returns the compiler's warnings.
func (p *Program) Log() (string, error) {
	p = orZero(p)
	log, err := p.log()
	if err == nil && p.warnings != "" {
		log = p.warnings
	}
	return log, err
}

// Log returns the compiler's warnings.
func (u *Unit) Log() (string, error) { return orZero(u).log() }

func (o *object) log() (log string, err error) {
	err = o.borrow(func() (err error) {
		log, err = cl.BuildLog(o.raw, o.ctx.device.id)
		return err
	})
	return log, wrap("read the log of", "program", err)
}

// Close releases the program. Its kernels stay usable.
func (p *Program) Close() error { return wrap("close", "program", orZero(p).h.Close()) }

// Close releases the unit.
func (u *Unit) Close() error { return wrap("close", "unit", orZero(u).h.Close()) }
