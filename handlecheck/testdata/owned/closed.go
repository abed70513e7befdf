package owned

import (
	"context"
	"errors"

	"github.com/safehandle/safehandle/handle"
)

func useAfterClose(h *fd) {
	h.Close()
	h.Use(work)                                             // want `use of h after Close at line 11`
	handle.Get(h, func(int) (int, error) { return 0, nil }) // want `use of h after Close`
	handle.New(create, release, handle.Parent(h))           // want `use of h after Close`
	helper(h)                                               // want `use of h after Close`
}

func helper(h *fd) error { return h.Use(work) }

func missingReturn(h *fd) error {
	if err := h.Use(work); err != nil {
		h.Close()
	}
	return h.Use(work) // want `use of h after Close`
}

func closedInFirstRound(h *fd) {
	for range 3 {
		h.Use(work) // want `use of h after Close`
		h.Close()
	}
}

func useAfterDetach(h *fd) error {
	if _, err := h.Detach(); err != nil {
		return h.Use(work)
	}
	return h.Use(work) // want `use of h after Detach`
}

func useAfterParentsClose() {
	p := handle.Own(3, release)
	c, _ := handle.New(create, release, handle.Parent(p))
	c.Use(work)
	p.Close()
	c.Use(work) // want `use of c after Close of p`
}

type pair struct{ a, b *fd }

func useOfFieldAfterClose(p *pair) {
	p.a.Close()
	p.b.Use(work)
	p.a.Use(work) // want `use of p.a after Close`
}

// All that follows is fine.

func (p *pair) ensure() {
	if p.a.Use(work) != nil {
		p.a, _ = open()
	}
}

func fieldReopened(p *pair, reset func(*pair)) {
	p.a.Close()
	p.a, _ = open()
	p.a.Use(work)
	p.a.Close()
	p.ensure()
	p.a.Use(work)
	p.a.Close()
	reset(p)
	p.a.Use(work)
}

func waitAndCloseAgain(ctx context.Context, h *fd) error {
	defer h.Close()
	h.Use(work)
	return errors.Join(h.Close(), h.Wait(ctx), h.Close())
}

func closeAndReturn(h *fd) error {
	if maybe() {
		return h.Close()
	}
	return h.Use(work)
}

func reopened(h *fd) error {
	h.Close()
	h, _ = open()
	defer h.Close()
	return h.Use(work)
}

func reopenedByClosure(h *fd) error {
	reopen := func() { h, _ = open() }
	h.Close()
	reopen()
	return h.Use(work)
}

func eachItsOwn(all []*fd, c chan *fd, anys []any) {
	for _, h := range all {
		h.Use(work)
		h.Close()
	}
	for i := 0; i < len(all); i++ {
		h := all[i]
		h.Use(work)
		h.Close()
	}
	for _, v := range anys {
		switch h := v.(type) {
		case *fd:
			h.Use(work)
			h.Close()
		}
	}
	for {
		select {
		case h := <-c:
			h.Use(work)
			h.Close()
		}
	}
}

func closedInLastRound(h *fd) {
	for i := range 3 {
		h.Use(work)
		if i == 2 {
			h.Close()
		}
	}
}

func closedOnlyOnFailure(h *fd) {
	err := h.Use(work)
	if err != nil {
		h.Close()
	}
	if err == nil {
		h.Use(work)
	}
}

func closedLater(h *fd) {
	go h.Close()
	stop := func() { h.Close() }
	h.Use(func(int) error { return h.Close() })
	stop()
}

func expectsErrClosed(h *fd) bool {
	h.Close()
	return errors.Is(h.Use(work), handle.ErrClosed)
}

func lastUse(h *fd) error {
	defer h.Close()
	return h.Use(work)
}

func afterADeferringHelper(h *fd) error {
	lastUse(h)
	return h.Use(work) // want `use of h after lastUse`
}
