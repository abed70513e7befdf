package owned

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/safehandle/safehandle/handle"
)

type memory = handle.Owned[[]byte]

type view struct{ data []byte }

func escapes(h *memory, v *view, c chan []byte) (out []byte, all [][]byte, p *byte, f func() byte) {
	h.Use(func(b []byte) error {
		out = b              // want `value borrowed from Use escapes its callback: it is stored in out`
		v.data = b[1:]       // want `stored in v.data`
		all = append(all, b) // want `stored in all`
		p = &b[0]            // want `stored in p`
		alias := b
		*v = view{alias}                // want `stored in \*v`
		f = func() byte { return b[0] } // want `stored in f`
		c <- b                          // want `sent on a channel`
		go clear(b)                     // want `given to a goroutine`
		go func() { b[0] = 1 }()        // want `given to a goroutine`
		return nil
	})
	return
}

func returned(h *fd) {
	handle.Get(h, func(n int) (int, error) { return n, nil })              // want `borrowed from Get escapes its callback: it is returned`
	handle.Get(h, func(n int) (uintptr, error) { return uintptr(n), nil }) // want `returned`
	handle.Get(h, func(n int) (r int, _ error) { r = n; return })          // want `returned`
}

func rawPointer(h *handle.Owned[unsafe.Pointer]) (out []byte) {
	h.Use(func(p unsafe.Pointer) error {
		out = unsafe.Slice((*byte)(p), 4) // want `stored in out`
		return nil
	})
	return out
}

func oneOfAll(hs []*fd) (last int) {
	handle.UseAll(hs, func(ns []int) error {
		for _, n := range ns {
			last = n // want `stored in last`
		}
		last = ns[0] // want `stored in last`
		last = len(ns)
		return nil
	})
	return last
}

var lastSeen int

func remember(n int) error {
	lastSeen = n // want `stored in lastSeen`
	return nil
}

func namedCallback(b *handle.Bound[int]) { b.Use(remember) }

func callbackInVariable(h *fd) (out int) {
	grab := func(n int) error {
		out = n // want `stored in out`
		return nil
	}
	h.Use(grab)
	return out
}

// All that follows is fine.

func copies(h *memory) (out []byte, s string, first byte, n int, key [4]byte) {
	h.Use(func(b []byte) error {
		out = bytes.Clone(b)
		out = append(out, b...)
		copy(out, b)
		s, first, n, key = string(b), b[0], len(b), [4]byte(b)
		local := view{b}
		local.data = b[1:]
		slices.SortFunc(b, func(x, y byte) int { return int(x) - int(y) })
		_ = b
		return fmt.Errorf("%v", b)
	})
	return
}

func derived(h *fd) (sum int) {
	h.Use(func(n int) error {
		sum += n
		return nil
	})
	return sum
}

func joined(h *memory) {
	h.Use(func(b []byte) error {
		var wg sync.WaitGroup
		wg.Add(1)
		go func() { defer wg.Done(); clear(b) }()
		wg.Wait()
		return nil
	})
}

type child struct {
	h      *fd
	parent int
}

func childKeepsItsParentsValue(p *fd) (*child, error) {
	return handle.Get(p, func(raw int) (*child, error) {
		h, err := handle.New(create, func(int) error { return work(raw) }, handle.Parent(p))
		return &child{h, raw}, err
	})
}

type record struct {
	name string
	tags []string
}

type badNumber struct{ n int }

func (badNumber) Error() string { return "bad" }

func plainData(h *handle.Owned[*record], n *fd) (name string, tags []string) {
	h.Use(func(r *record) error {
		name, tags = r.name, r.tags
		return nil
	})
	handle.Get(n, func(n int) (int, error) { return n + 1, badNumber{n} })
	return
}

func waitsOnAChannel(h *handle.Owned[[]byte]) error {
	return h.Use(func(b []byte) error {
		done := make(chan error)
		go func() { clear(b); done <- nil }()
		return <-done
	})
}

func appendsAll(hs []*fd) (all []int) {
	handle.UseAll(hs, func(raw []int) error {
		all = append(all, raw...) // want `value borrowed from UseAll escapes its callback`
		return nil
	})
	return all
}
