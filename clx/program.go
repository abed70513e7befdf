package clx

import (
	"errors"
	"strings"

	"github.com/safehandle/safehandle/internal/cl"
)

// A Program is a set of kernels that has been built for a context's device.
type Program struct {
	object
	signatures map[string][]Param // from a binary, for which a driver need not know them
}

// A Unit is compiled source that has yet to be linked.
type Unit struct{ object }

// Build compiles and links source. If the compiler refuses it, the [Error] has its log.
func (c *Context) Build(source string, opts ...BuildOption) (*Program, error) {
	c, cfg := orZero(c), configure(opts)
	o, err := c.own("clx.Program", func() (cl.Object, error) {
		if len(cfg.headers) == 0 {
			return c.translate(source, &cfg, cl.Build)
		}
		unit, err := c.compile(source, &cfg)
		if err != nil {
			return cl.Object{}, err
		}
		program, err := c.link([]cl.Object{unit}, &buildConfig{})
		return unlessFailed(program, errors.Join(err, unit.Release()))
	})
	return made(&Program{object: o}, "build", "program", err)
}

// Compile compiles source for [Context.Link].
func (c *Context) Compile(source string, opts ...BuildOption) (*Unit, error) {
	c, cfg := orZero(c), configure(opts)
	o, err := c.own("clx.Unit", func() (cl.Object, error) { return c.compile(source, &cfg) })
	return made(&Unit{o}, "compile", "program", err)
}

// Link links units into a program, which outlives them. Of the options it takes only [Flags].
func (c *Context) Link(units []*Unit, opts ...BuildOption) (*Program, error) {
	c, cfg := orZero(c), configure(opts)
	if len(units) == 0 || cfg.defines != "" || cfg.headers != nil {
		cfg.err = invalid("linking needs at least one unit, and takes no Define or Header")
	}
	uses, raws := make([]use, len(units)), make([]cl.Object, len(units))
	for i, u := range units {
		uses[i].object = &orZero(u).object
		raws[i] = uses[i].raw
	}
	var o object
	err := c.borrowAll(nil, uses, func() (err error) {
		o, err = c.own("clx.Program", func() (cl.Object, error) { return c.link(raws, &cfg) })
		return err
	})
	return made(&Program{object: o}, "link", "program", err)
}

// translate makes a program from source, and builds or compiles it.
func (c *Context) translate(source string, cfg *buildConfig, step func(program cl.Object, options string) error) (cl.Object, error) {
	if strings.TrimSpace(source) == "" || strings.ContainsRune(source, 0) {
		return cl.Object{}, invalid("the source is empty, or contains NUL")
	}
	if cfg.err != nil {
		return cl.Object{}, cfg.err
	}
	if cfg.defines != "" {
		source = cfg.defines + "#line 1\n" + strings.TrimPrefix(source, "\uFEFF") // a byte order mark can only come first
	}
	program, err := cl.CreateProgram(c.raw, source)
	if err != nil {
		return cl.Object{}, err
	}
	return unlessFailed(program, c.withLog(program, step(program, cfg.options())))
}

func (c *Context) compile(source string, cfg *buildConfig) (cl.Object, error) {
	var headers []cl.Object
	unit, err := c.translate(source, cfg, func(program cl.Object, options string) error {
		for _, text := range cfg.headers {
			header, err := cl.CreateProgram(c.raw, text+"\n") // drivers refuse an empty source
			if err != nil {
				return err
			}
			headers = append(headers, header)
		}
		return cl.Compile(program, options, headers, cfg.names)
	})
	return unlessFailed(unit, errors.Join(err, cl.ReleaseAll(headers)))
}

func (c *Context) link(units []cl.Object, cfg *buildConfig) (cl.Object, error) {
	if cfg.err != nil {
		return cl.Object{}, cfg.err
	}
	program, log, err := cl.Link(c.raw, c.device.id, cfg.options(), units)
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
func (p *Program) Log() (string, error) { return orZero(p).log() }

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
