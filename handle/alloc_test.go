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
