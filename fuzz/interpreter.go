package fuzz

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/handle/fault"
)

// An interpreter runs one program.
type interpreter[S any] struct {
	*trial
	machine *compiled[S]
	state   S
	pool    Pool
	plan    faultPlan
	forgot  uint64 // handles up to this ID were made before the last forget step

	listing bool // describe the steps in lines, which is slow
	lines   []string
	line    string // where the current operation, or else the Machine, is declared
	ending  bool
}

// A faultPlan fails one point of the next step that passes any.
type faultPlan struct {
	pending bool
	skip    int  // the points to let pass first
	onward  bool // and then fail every point
	failing bool
	touched bool // this step has passed a point
}

func (p *faultPlan) choose(fault.Site) bool {
	p.touched = true
	if p.pending {
		if p.skip--; p.skip < 0 {
			p.pending, p.failing = false, p.onward
			return true
		}
	}
	return p.failing
}

// interpret runs p. With listing it returns the lines of the steps that ran, and
// says where leaked handles were made. Both are slow, so are for a second run.
func (m *compiled[S]) interpret(p program, listing bool) (lines []string, err error) {
	track := handle.TrackLive
	if listing {
		track = handle.TrackOrigins
	}
	t, err := startTrial(m.config, track)
	if err != nil {
		return nil, err
	}
	defer t.end(&err)
	in := &interpreter[S]{trial: t, machine: m, listing: listing || tracing, line: m.line}
	defer func() {
		if err != nil {
			err = &stepError{in.line, err}
		}
	}()
	in.announce()
	theFiller.pool = &in.pool
	defer func() { theFiller.pool = nil }()

	if in.state, err = m.New(&in.pool); err != nil {
		return nil, errors.Join(fmt.Errorf("Machine.New: %w", err), in.closePool(), t.leaks(0))
	}
	err = catch(func() error { return in.steps(p) })
	// Clean up after a failure too, since shrinking goes on in this process.
	if endErr := in.finish(); err == nil {
		err = endErr
	}
	return in.lines, err
}

func (in *interpreter[S]) steps(p program) error {
	for _, s := range p.steps {
		if err := in.step(p.opcodes, s); err != nil {
			return err
		}
		if in.machine.Check != nil {
			in.announce()
			if err := in.machine.Check(in.state); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *interpreter[S]) step(opcodes byte, s step) error {
	switch sel := s.selector; {
	case sel < selClose:
		if op := in.machine.ops[1+sel%opcodes]; op.run != nil {
			in.line = op.line
			return op.run(in, s.args)
		}
	case sel < selFailOnce:
		if it := pickAny(s.args); it != nil {
			return in.close(it, sel >= selCloseElsewhere)
		}
	case sel < selForget:
		in.planFault(s.args, sel >= selFailOnward)
	case sel < selCollect:
		if it := pickAny(s.args); it != nil {
			in.list("forget %v", it)
			it.value, in.forgot = nil, nextHandle()
		}
	case sel < selHeal:
		in.list("collect garbage")
		in.act(func() error { collect(); return nil })
	case in.plan.pending || in.plan.failing:
		in.list("stop failing")
		in.plan = faultPlan{}
	}
	return nil
}

func pickAny(args []byte) *Item {
	theFiller.bytes = args
	return theFiller.pick(func(any) bool { return true })
}

func (in *interpreter[S]) planFault(args []byte, onward bool) {
	theFiller.bytes = args
	// The low bits choose a range, since most steps pass only a few points.
	b := theFiller.byte()
	in.plan = faultPlan{pending: true, onward: onward, skip: int(b >> 2 & [...]byte{0, 3, 15, 63}[b&3])}
	if onward {
		in.list("fail point %d of the next step, and all after it", in.plan.skip+1)
	} else {
		in.list("fail point %d of the next step", in.plan.skip+1)
	}
}

// act runs the code under test with the planned faults.
func (in *interpreter[S]) act(f func() error) outcome {
	made := len(in.pool.items)
	in.plan.touched = false
	in.announce()
	o := in.attempt(in.plan.choose, f)
	if in.plan.touched {
		in.plan.pending = false
	}
	if in.listing {
		line := &in.lines[len(in.lines)-1]
		for _, it := range slices.Backward(in.pool.items[made:]) {
			*line = fmt.Sprintf("%v = %s", it, *line)
		}
		if len(o.failed) > 0 {
			*line += "  // " + o.failed[0].Name + " fails"
		} else if o.err != nil {
			*line += "  // " + o.err.Error()
		}
	}
	return o
}

func (in *interpreter[S]) close(it *Item, elsewhere bool) error {
	closeIt, again := func() error { return in.pool.Close(it) }, !it.Open()
	if elsewhere {
		in.list("close %v from another goroutine", it)
		closeIt = onAnotherGoroutine(closeIt)
	} else {
		in.list("close %v", it)
	}
	o := in.act(closeIt)
	if errors.Is(o.err, errPanic) {
		return o.err
	}
	if err := in.swallowed(o, true); err != nil {
		return err
	}
	return in.closeError(it, o.err, again)
}

func onAnotherGoroutine(f func() error) func() error {
	return func() error {
		done := make(chan error)
		go func() {
			err := fmt.Errorf("%w: runtime.Goexit", errPanic)
			defer func() { done <- err }()
			err = catch(f)
		}()
		return <-done
	}
}

// closeError judges the result of a Close. After any fault it may fail, since a
// wrapper may keep an error until then.
func (in *interpreter[S]) closeError(it *Item, err error, again bool) error {
	if err == nil || in.faults > 0 || again && (errors.Is(err, handle.ErrClosed) || errors.Is(err, fs.ErrClosed)) {
		return nil
	}
	return fmt.Errorf("closing %v: %w", it, err)
}

// closePool closes what the sequence has not, even where a parent has done so.
func (in *interpreter[S]) closePool() error {
	var errs []error
	for _, it := range slices.Backward(in.pool.items) {
		if again := !it.Open(); !it.closedItself && !it.Forgotten() {
			errs = append(errs, catch(func() error { return in.closeError(it, in.pool.Close(it), again) }))
		}
		it.value = nil
	}
	return errors.Join(errs...)
}

// finish closes what is left and checks that nothing is.
func (in *interpreter[S]) finish() error {
	in.ending = true
	in.announce()
	errs := []error{in.closePool()}
	in.collectForgotten()
	if in.machine.End != nil {
		errs = append(errs, catch(func() error { return in.machine.End(in.state) }))
	}
	in.state = *new(S)
	errs = append(errs, in.leaks(in.forgot))
	if err := errors.Join(errs...); err != nil {
		return atTheEnd(err)
	}
	return nil
}

func atTheEnd(err error) error { return fmt.Errorf("at the end, with everything closed:\n%w", err) }

// announce comes before the code under test, which may never return.
func (in *interpreter[S]) announce() {
	if observe := in.machine.observe; observe != nil {
		observe(progress{Steps: in.lines, Line: in.line, Ending: in.ending})
	}
}

// collectForgotten repeats while it gains, since a value that is released may
// have been what kept another alive.
func (in *interpreter[S]) collectForgotten() {
	if !slices.ContainsFunc(in.pool.items, (*Item).Open) {
		return
	}
	for before, left := -1, len(in.live()); left > 0 && left != before; before, left = left, len(in.live()) {
		collect()
	}
}

func (in *interpreter[S]) list(format string, args ...any) {
	if in.listing {
		line := fmt.Sprintf(format, args...)
		trace("fuzz: %s", line)
		in.lines = append(in.lines, line)
	}
}

func (in *interpreter[S]) unlist() {
	if in.listing {
		in.lines = in.lines[:len(in.lines)-1]
	}
}
