package handlefuzz

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/handle/fault"
)

func TestHandles(t *testing.T) { campaign.Test(t) }

func FuzzHandles(f *testing.F) {
	// No two steps overlap, and there is a worker for each core. A second
	// processor would only spin, looking for work, on another worker's core.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	campaign.Fuzz(f)
}

const budgetBytes = 1024

var (
	allocSite = fault.Declare("alloc", fault.Acquire)
	freeSite  = fault.Declare("free", fault.Release)
)

// A block stands for a native object, and notes how it is treated.
type block struct {
	item     *fuzz.Item
	parents  []*block
	weight   int64
	borrows  int
	frees    int
	freeErr  error
	detached bool
}

func (b *block) gone() bool { return b.frees > 0 || b.detached }

type owned struct {
	*handle.Owned[*block]
	block *block
}

type ref = fuzz.Ref[owned]

type graph struct {
	pool   *fuzz.Pool
	budget *handle.Budget
	blocks []*block
	wrong  []error // what the releases saw
}

var campaign = fuzz.Machine[*graph]{
	New: func(p *fuzz.Pool) (*graph, error) {
		g := &graph{pool: p, budget: handle.NewBudget(budgetBytes)}
		_, err := g.own(fuzz.None{}) // or a sequence would idle until its first Own
		return g, err
	},
	Ops: []fuzz.Operation[*graph]{
		fuzz.Op(1, "Own", (*graph).own, nil),
		fuzz.Op(2, "New", (*graph).newChild, (*graph).checkNewChild),
		fuzz.Op(3, "Adopt", (*graph).adoptShared, nil),
		fuzz.Op(4, "Use", (*graph).use, nil),
		fuzz.Op(5, "UseAll", (*graph).useAll, nil),
		fuzz.Op(6, "CloseInsideUse", (*graph).closeInsideUse, nil),
		fuzz.Op(7, "CloseInsideNew", (*graph).closeInsideNew, nil),
		fuzz.Op(8, "Detach", (*graph).detach, (*graph).checkDetach),
		fuzz.Op(9, "Wait", (*graph).wait, (*graph).checkWait),
		fuzz.Op(10, "Scope", (*graph).scope, nil),
	},
	Check: (*graph).check,
	End: func(g *graph) error {
		if slices.ContainsFunc(g.blocks, func(b *block) bool { return !b.gone() }) {
			return errors.New("a block was never freed")
		}
		return g.check()
	},
}

func (g *graph) alloc(weight int64, parents ...*block) *block {
	b := &block{parents: parents, weight: weight}
	g.blocks = append(g.blocks, b)
	return b
}

func (g *graph) free(b *block) error {
	if b.gone() || b.borrows > 0 || slices.ContainsFunc(b.parents, (*block).gone) {
		g.wrong = append(g.wrong, fmt.Errorf("%v was freed twice, while borrowed or after a parent", b.item))
	}
	b.frees++
	b.freeErr = freeSite.Point()
	return b.freeErr
}

func (g *graph) add(h *handle.Owned[*block], b *block, parents ...*fuzz.Item) {
	b.item = g.pool.Add(owned{h, b}, parents...)
}

func (g *graph) check() error {
	var used int64
	for _, b := range g.blocks {
		if !b.gone() {
			used += b.weight
		}
		switch {
		case b.item == nil || !b.item.Open():
			if !b.gone() {
				return fmt.Errorf("%v is closed but was not freed", b.item)
			}
		case b.gone() && !b.item.Forgotten():
			return fmt.Errorf("%v is open but was freed", b.item)
		}
	}
	if got := g.budget.Used(); got != used || used > budgetBytes {
		return fmt.Errorf("the budget has %d in use, and the model %d", got, used)
	}
	return errors.Join(g.wrong...)
}

func (g *graph) own(fuzz.None) (fuzz.None, error) {
	b := g.alloc(0)
	g.add(handle.Own(b, g.free), b)
	return fuzz.None{}, nil
}

type childArgs struct {
	Parent ref
	Weight uint8
}

func (g *graph) newChild(a childArgs) (fuzz.None, error) {
	var b *block
	h, err := handle.New(func() (*block, error) {
		if err := allocSite.Point(); err != nil {
			return nil, err
		}
		b = g.alloc(int64(a.Weight), a.Parent.Value.block)
		return b, nil
	}, g.free, handle.Parent(a.Parent.Value), handle.Weight(g.budget, int64(a.Weight)))
	if err == nil {
		g.add(h, b, a.Parent.Item)
	}
	return fuzz.None{}, err
}

func (g *graph) checkNewChild(a childArgs, r fuzz.Result[fuzz.None]) error {
	if errors.Is(r.Err, handle.ErrOverBudget) && g.budget.Used()+int64(a.Weight) > budgetBytes {
		return nil
	}
	return r.Verify()
}

type pair struct{ A, B ref }

func (g *graph) adoptShared(a pair) (fuzz.None, error) {
	// A refused value is freed late if its parent has gone already.
	b := g.alloc(0, slices.DeleteFunc([]*block{a.A.Value.block, a.B.Value.block}, (*block).gone)...)
	h, err := handle.Adopt(b, g.free, handle.Parent(a.A.Value), handle.Parent(a.B.Value))
	if err == nil {
		g.add(h, b, a.A.Item, a.B.Item)
	}
	return fuzz.None{}, err
}

// touch is the body of a borrow.
func touch(got, want *block, meanwhile func() error) error {
	got.borrows++
	defer func() { got.borrows-- }()
	if got != want || got.gone() {
		panic("lent a wrong or freed block")
	}
	return meanwhile()
}

func idle() error { return nil }

func (g *graph) use(r ref) (fuzz.None, error) {
	return fuzz.None{}, r.Value.Use(func(b *block) error { return touch(b, r.Value.block, idle) })
}

func (g *graph) useAll(a pair) (fuzz.None, error) {
	return fuzz.None{}, handle.UseAll([]*handle.Owned[*block]{a.A.Value.Owned, a.B.Value.Owned}, func(bs []*block) error {
		return errors.Join(touch(bs[0], a.A.Value.block, idle), touch(bs[1], a.B.Value.block, idle))
	})
}

func (g *graph) closeInsideUse(a pair) (fuzz.None, error) {
	if !a.B.Open() {
		return fuzz.None{}, fuzz.ErrSkip
	}
	return fuzz.None{}, a.A.Value.Use(func(b *block) error {
		return touch(b, a.A.Value.block, func() error { return g.pool.Close(a.B.Item) })
	})
}

func (g *graph) closeInsideNew(parent ref) (fuzz.None, error) {
	var closeErr error
	created := false
	h, err := handle.New(func() (*block, error) {
		created, closeErr = true, g.pool.Close(parent.Item)
		return g.alloc(0, parent.Value.block), nil
	}, g.free, handle.Parent(parent.Value))
	if created && (h != nil || !errors.Is(err, handle.ErrClosed)) {
		panic("New made a child of a closed parent")
	}
	if created && !errors.Is(err, fault.ErrInjected) {
		err = nil
	}
	return fuzz.None{}, errors.Join(err, closeErr)
}

func (g *graph) detach(r ref) (*block, error) { return r.Value.Detach() }

func (g *graph) checkDetach(r ref, result fuzz.Result[*block]) error {
	b := r.Value.block
	if slices.ContainsFunc(g.blocks, func(c *block) bool { return !c.gone() && slices.Contains(c.parents, b) }) {
		if !errors.Is(result.Err, handle.ErrBusy) {
			return fmt.Errorf("Detach of a parent: want ErrBusy, got %w", result.Err)
		}
		return nil
	}
	if result.Err == nil {
		result.Value.detached = true
	}
	return errors.Join(result.Verify(), g.pool.Close(r.Item))
}

var expired = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

func (g *graph) wait(r ref) (fuzz.None, error) { return fuzz.None{}, r.Value.Wait(expired) }

func (g *graph) checkWait(r ref, result fuzz.Result[fuzz.None]) error {
	b := r.Value.block
	if errors.Is(result.Err, context.Canceled) == b.gone() || b.freeErr != nil && !errors.Is(result.Err, b.freeErr) {
		return fmt.Errorf("Wait = %w, with freed = %v and a release error of %w", result.Err, b.gone(), b.freeErr)
	}
	return nil
}

// scope builds a short chain that is all closed again, however it ends.
func (g *graph) scope(a struct{ Length uint8 }) (_ fuzz.None, err error) {
	var s handle.Scope
	defer s.End(&err)
	var older []*block
	for range a.Length % 4 {
		h, err := handle.New(func() (*block, error) {
			older = []*block{g.alloc(0, older...)}
			return older[0], nil
		}, g.free)
		if err != nil {
			return fuzz.None{}, err
		}
		s.Add(h)
	}
	return fuzz.None{}, nil
}
