//go:build !race && !asan

package handle_test

import (
	"testing"

	"github.com/safehandle/safehandle/handle"
)

var sink handle.Handle

// The race detector makes sync.Pool drop items at random.
func TestOwnAndCloseAllocateOnce(t *testing.T) {
	allocs := testing.AllocsPerRun(1000, func() {
		a, b := handle.Own(1, nop), handle.Own("two types in turn", nop)
		sink = a
		sink = b
		_, _ = b.Close(), a.Close()
	})
	if allocs > 2 {
		t.Fatalf("%v allocations for two handles", allocs)
	}
}

func TestUseAllDoesNotAllocate(t *testing.T) {
	a, b := handle.Own(1, nop), handle.Own(2, nop)
	defer a.Close()
	defer b.Close()
	texts := []*handle.Owned[string]{handle.Own("another type in turn", nop)}
	defer texts[0].Close()
	sum := 0
	allocs := testing.AllocsPerRun(1000, func() {
		_ = handle.UseAll([]*handle.Owned[int]{a, b}, func(vs []int) error { sum += vs[1]; return nil })
		_ = handle.UseAll(texts, func([]string) error { return nil })
	})
	if allocs > 0 || sum != 2*1001 {
		t.Fatalf("%v allocations, sum %d", allocs, sum)
	}
}

func TestChildrenOfAClosedParentAllocateTwice(t *testing.T) {
	var children [200]*handle.Owned[int]
	allocs := testing.AllocsPerRun(20, func() {
		parent := handle.Own(0, nop)
		for i := range children {
			children[i], _ = handle.Adopt(i, nop, handle.Parent(parent))
		}
		_ = parent.Close()
	})
	if perChild := allocs / float64(len(children)); perChild > 3 {
		t.Fatalf("%v allocations for each child", perChild)
	}
}
