//go:build linux && cgo

package cgosweep

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"github.com/safehandle/safehandle/internal/heap"
)

const (
	// libraryFrames is how many of a library's innermost frames tell sites apart.
	// That is enough to see past its wrappers of malloc.
	libraryFrames = 4
	// maxTests is how many tests may try one fault, for as long as none notices it.
	maxTests = 8
)

// A siteKey is the part of a stack that tells allocation sites apart: the
// binding's C and Go, the library's entry point and its innermost frames.
type siteKey uint64

func keyOf(s heap.Stack) siteKey {
	var offsets []uint64
	for i, f := range s.C {
		if i < libraryFrames || !f.ThirdParty() || i == s.Entry() {
			offsets = append(offsets, s.Offset(i))
		}
	}
	return siteKey(hash(offsets, bindingFrames(s)))
}

// nameOf names a site for -fault and -shard. It has no lines or addresses, so
// that it survives an edit, and several sites may share it.
func nameOf(s heap.Stack) string {
	names := []string{s.Line().Function}
	for _, f := range s.C[:min(len(s.C), libraryFrames)] {
		names = append(names, f.Function)
	}
	return fmt.Sprintf("%08x", uint32(hash(names)))
}

func hash(values ...any) uint64 {
	h := fnv.New64a()
	fmt.Fprint(h, values...)
	return h.Sum64()
}

// A visit is one test's calls from one stack.
type visit struct {
	test  *test
	stack uint64
	calls int
	key   siteKey
	name  string
	line  heap.Frame
}

// A site lists the best visits for failing its first allocation, and the best for
// failing its second. Failing the second shows whether a loop frees the blocks
// that it already has.
type site [2][]visit

func (p *pkg) addVisit(v visit) {
	s := p.sites[v.key]
	if s == nil {
		s = new(site)
		p.sites[v.key] = s
	}
	for n := range min(v.calls, len(s)) {
		s[n] = append(s[n], v)
		slices.SortStableFunc(s[n], func(a, b visit) int { return cmp.Compare(a.test.rank(), b.test.rank()) })
		s[n] = s[n][:min(len(s[n]), maxTests)]
	}
}

// rank puts quick tests first, and last those in which leaks cannot be judged.
func (t *test) rank() time.Duration {
	if t.once || !t.clean.passed() {
		return t.clean.Elapsed + time.Hour
	}
	return t.clean.Elapsed
}

// faultJobs returns this shard's faults. Every Go line gets one fault before any
// gets a second, so that a sweep that runs out of time has still covered as many
// lines as it could.
func (s *sweep) faultJobs(packages []*pkg) ([]job, error) {
	var turns [][]job
	taken := map[heap.Frame]int{}
	for _, p := range packages {
		for _, site := range slices.SortedFunc(maps.Values(p.sites), func(a, b *site) int {
			return cmp.Or(cmp.Compare(a[0][0].test.rank(), b[0][0].test.rank()), cmp.Compare(a[0][0].key, b[0][0].key))
		}) {
			first := site[0][0]
			if s.Fault != "" && s.Fault != first.name || !s.hasInShard(first.name) {
				continue
			}
			p.Sites++
			for n, visits := range site {
				if len(visits) == 0 {
					continue
				}
				turn := taken[first.line]
				if taken[first.line]++; turn == len(turns) {
					turns = append(turns, nil)
				}
				turns[turn] = append(turns[turn], job{visits[0].test.clean.Elapsed, func(ctx context.Context) error { return tryInTurn(ctx, visits, n+1) }})
			}
		}
	}
	if len(turns) == 0 && s.Fault != "" && s.Fault != NoFault {
		return nil, fmt.Errorf("-fault %s: the tests reach no site of that name; the code may have changed, so sweep again without it", s.Fault)
	}
	return slices.Concat(turns...), nil
}

func (s *sweep) hasInShard(name string) bool { return s.Shard.Has(int(hash(name) >> 33)) }

// tryInTurn tries a fault until a test notices it. One that passes may simply
// never have used the NULL that it was given.
func tryInTurn(ctx context.Context, visits []visit, nth int) error {
	for _, v := range visits {
		noticed, err := v.test.try(ctx, fault{v.name, v.stack, nth})
		if noticed || err != nil {
			return err
		}
	}
	return nil
}

func (t *test) try(ctx context.Context, f fault) (noticed bool, err error) {
	o, err := t.run(ctx, attempt{fault: f, rounds: 1})
	if err == nil && o.Trouble != nil && o.Trouble.Kind == heap.Hang && !t.isTestsOwn(o) && !t.findings.has(t.troubleFinding(f, o)) {
		// The machine may only have been busy.
		o, err = t.run(ctx, attempt{fault: f, rounds: 1, patience: 2 * o.Elapsed})
	}
	if err != nil {
		return false, err
	}
	t.mu.Lock()
	t.Faults += min(o.Faults, 1)
	t.mu.Unlock()
	switch {
	case o.Faults == 0: // the test does not do the same every time
		return false, nil
	case o.Trouble != nil:
		t.reportTrouble(f, o)
	case t.mayLeak(f, o):
		err = t.reportLeaks(ctx, f, o)
	}
	return !o.passed(), err
}
