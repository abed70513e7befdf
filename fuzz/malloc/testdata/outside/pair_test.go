package outside

import (
	"testing"

	"github.com/safehandle/safehandle/fuzz/malloc"
)

func TestOutOfMemory(t *testing.T) {
	malloc.Sweep(t, usePair)
}
