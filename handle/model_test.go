package handle_test

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/safehandle/safehandle/handle"
)

// A node is the model of a handle, written as plainly as it can be.
type node struct {
	h                 *handle.Owned[*node]
	parents, children []*node
	err               error
	borrows           []func()
	closed, gone      bool
}

type graph struct {
	nodes     []*node
	got, want []*node // releases in the current step
}

func (n *node) close() {
	n.closed = true
	for _, c := range n.children {
		c.close()
	}
}

func (n *node) busy() bool {
	return len(n.borrows) > 0 || slices.ContainsFunc(n.children, func(c *node) bool { return !c.gone })
}

// settle releases in the model all that is due. Children are newer than their parents.
func (g *graph) settle() {
	for _, n := range slices.Backward(g.nodes) {
		if n.closed && !n.gone && !n.busy() {
			n.gone = true
			g.want = append(g.want, n)
		}
	}
}

func (g *graph) pick(t *rapid.T) *node {
	if len(g.nodes) == 0 {
		t.Skip()
	}
	return g.nodes[rapid.IntRange(0, len(g.nodes)-1).Draw(t, "node")]
}

func (g *graph) New(t *rapid.T) {
	n := new(node)
	if rapid.Bool().Draw(t, "fails") {
		n.err = errors.New("release failed")
	}
	var opts []handle.Option
	for range rapid.IntRange(0, min(3, len(g.nodes))).Draw(t, "parents") {
		p := g.pick(t)
		n.parents, opts = append(n.parents, p), append(opts, handle.Parent(p.h))
	}
	release := func(n *node) error { g.got = append(g.got, n); return n.err }
	var err error
	if len(opts) == 0 {
		n.h = handle.Own(n, release)
	} else {
		n.h, err = handle.New(func() (*node, error) { return n, nil }, release, opts...)
	}
	orphan := slices.ContainsFunc(n.parents, func(p *node) bool { return p.closed })
	if orphan != errors.Is(err, handle.ErrClosed) {
		t.Fatalf("New = %v, with a closed parent: %v", err, orphan)
	}
	if !orphan {
		g.nodes = append(g.nodes, n)
		for _, p := range n.parents {
			p.children = append(p.children, n)
		}
	}
}

func (g *graph) Close(t *rapid.T) {
	n := g.pick(t)
	err := n.h.Close()
	n.close()
	g.settle()
	for _, m := range g.nodes {
		if m.err != nil && errors.Is(err, m.err) != slices.Contains(g.want, m) {
			t.Fatalf("Close = %v, which is not the errors of the releases that it ran", err)
		}
	}
}

func (g *graph) Borrow(t *rapid.T) {
	n := g.pick(t)
	began, end, ended := make(chan bool, 2), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		_ = n.h.Use(func(v *node) error { began <- v == n; <-end; return nil })
		began <- false
	}()
	if <-began == n.closed {
		t.Fatalf("Use disagrees with closed = %v", n.closed)
	}
	if !n.closed {
		n.borrows = append(n.borrows, func() { close(end); <-ended })
	}
}

func (g *graph) EndBorrow(t *rapid.T) {
	n := g.pick(t)
	if len(n.borrows) == 0 {
		t.Skip()
	}
	n.borrows[0]()
	n.borrows = n.borrows[1:]
	g.settle()
}

func (g *graph) Detach(t *rapid.T) {
	n := g.pick(t)
	var want error
	switch {
	case n.closed:
		want = handle.ErrClosed
	case n.busy():
		want = handle.ErrBusy
	default:
		n.closed, n.gone = true, true
	}
	if v, err := n.h.Detach(); !errors.Is(err, want) || (v == n) != (want == nil) {
		t.Fatalf("Detach = %v, want %v", err, want)
	}
}

func (g *graph) Check(t *rapid.T) {
	if len(g.got) != len(g.want) {
		t.Fatalf("%d releases, want %d", len(g.got), len(g.want))
	}
	for i, n := range g.got {
		if !slices.Contains(g.want, n) || slices.Contains(g.got[:i], n) {
			t.Fatal("a release that was not due")
		}
		if slices.ContainsFunc(n.parents, func(p *node) bool { return slices.Contains(g.got[:i], p) }) {
			t.Fatal("a parent was released before its child")
		}
	}
	g.got, g.want = nil, nil
}

func TestRandomGraphsFollowTheModel(t *testing.T) {
	newJournal(t)
	rapid.Check(t, func(t *rapid.T) {
		g := new(graph)
		defer func() {
			for _, n := range g.nodes {
				for _, end := range n.borrows {
					end()
				}
				_ = n.h.Close()
			}
		}()
		actions := rapid.StateMachineActions(g)
		actions["New again"] = g.New
		t.Repeat(actions)
	})
}

// A resource notices a use after free, a double free and a parent freed first.
type resource struct {
	parents []*resource
	freed   bool // not atomic, so that the race detector checks the ordering too
}

func (r *resource) intact() bool {
	return !r.freed && !slices.ContainsFunc(r.parents, func(p *resource) bool { return p.freed })
}

func TestConcurrentUseCloseNewAndGC(t *testing.T) {
	defer handle.OnLeak(nil)()
	type slot struct {
		h *handle.Owned[*resource]
		r *resource
	}
	var slots [16]atomic.Pointer[slot]
	for i := range slots {
		slots[i].Store(&slot{})
	}
	var live, used atomic.Int64
	use := func(r *resource) error {
		if runtime.Gosched(); !r.intact() {
			t.Error("use after free")
		}
		used.Add(1)
		return nil
	}
	release := func(r *resource) error {
		if !r.intact() {
			t.Error("double free, or a parent freed first")
		}
		r.freed = true
		live.Add(-1)
		return nil
	}

	var wg sync.WaitGroup
	for seed := range uint64(8) {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			at := func() *atomic.Pointer[slot] { return &slots[random.IntN(len(slots))] }
			for i := range 10_000 {
				a, b := at().Load(), at().Load()
				switch random.IntN(8) {
				case 0, 1: // forgets what was in the slot
					r := new(resource)
					live.Add(1)
					at().Store(&slot{handle.Own(r, release), r})
				case 2, 3:
					r := &resource{parents: []*resource{a.r, b.r}}
					create := func() (*resource, error) { live.Add(1); return r, use(r) }
					if h, err := handle.New(create, release, handle.Parent(a.h), handle.Parent(b.h)); err == nil {
						at().Store(&slot{h, r})
					}
				case 4:
					_ = a.h.Use(use)
				case 5:
					_ = a.h.Use(func(r *resource) error { return errors.Join(b.h.Close(), use(r)) })
				case 6:
					_, _ = a.h.Close(), b.h.Wait(cancelled())
				case 7:
					if _, err := a.h.Detach(); err == nil {
						live.Add(-1)
					}
				}
				if i%1000 == 0 {
					runtime.GC()
				}
			}
		})
	}
	wg.Wait()
	for i := range slots {
		slots[i].Store(nil)
	}
	collectUntil(t, func() bool { return live.Load() == 0 })
	collectAwhile()
	if used.Load() < 1000 {
		t.Fatalf("only %d uses got through, which tests too little", used.Load())
	}
}
