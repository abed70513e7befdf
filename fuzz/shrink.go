package fuzz

import (
	"bytes"
	"slices"
	"time"
)

// shrinkTime bounds a shrink. Most take far less, unless each try costs a process.
const shrinkTime = 20 * time.Second

// A shrinker looks for a smaller program that still fails. Unlike the
// minimizers of rapid and go test, it knows where the steps begin.
type shrinker struct {
	best     program
	fails    func(program) bool
	deadline time.Time
}

func shrink(p program, fails func(program) bool) program {
	s := &shrinker{p, fails, time.Now().Add(shrinkTime)}
	for {
		before := s.best.bytes()
		s.dropSteps()
		s.lowerArgs()
		if bytes.Equal(before, s.best.bytes()) && !s.dropAndRepoint() {
			return s.best
		}
	}
}

func (s *shrinker) try(p program) bool {
	if time.Now().After(s.deadline) || !s.fails(p) {
		return false
	}
	s.best = p
	return true
}

func (s *shrinker) dropSteps() {
	for n := len(s.best.steps); n > 0; n /= 2 {
		for end := len(s.best.steps); end >= n; end -= n {
			s.try(s.best.replace(end-n, end))
		}
	}
}

func (s *shrinker) lowerArgs() {
	// A Ref's byte counts modulo the size of the pool, so one of these picks the same value.
	var small []byte
	for b := range min(max(8, len(s.best.steps)), 32) {
		small = append(small, byte(b))
	}
	for i := range s.best.steps {
		args := func() []byte { return s.best.steps[i].args }
		with := func(a []byte) bool {
			return s.try(s.best.replace(i, i+1, step{s.best.steps[i].selector, a}))
		}
		for n := 0; n < len(args()); n = 2*n + 1 {
			with(args()[:n])
		}
		for j := range args() {
			b := args()[j]
			for _, lower := range append(small, b/2, b-1) {
				if lower < b && with(withByte(args(), j, lower)) {
					break
				}
			}
		}
	}
}

// dropAndRepoint drops a step that matters only because the Refs of later steps
// count past what it made, by lowering one or two of their bytes as well.
func (s *shrinker) dropAndRepoint() bool {
	for depth := range 2 {
		for i := range s.best.steps {
			if s.repoint(s.best.replace(i, i+1), i, depth) {
				return true
			}
		}
	}
	return false
}

func (s *shrinker) repoint(p program, from, more int) bool {
	for k := from; k < len(p.steps) && time.Now().Before(s.deadline); k++ {
		for j, b := range p.steps[k].args {
			if b == 0 {
				continue
			}
			q := p.replace(k, k+1, step{p.steps[k].selector, withByte(p.steps[k].args, j, b-1)})
			if more == 0 && s.try(q) || more > 0 && s.repoint(q, k, more-1) {
				return true
			}
		}
	}
	return false
}

func withByte(args []byte, i int, b byte) []byte {
	args = slices.Clone(args)
	args[i] = b
	return args
}
