package pair

import (
	"testing"

	"github.com/safehandle/safehandle/fuzz"
)

func TestSweep(t *testing.T) {
	t.Run("both", func(t *testing.T) { fuzz.Sweep(t, Both) })
	t.Run("in a scope", func(t *testing.T) { fuzz.Sweep(t, Scoped) })
}

func TestBroken(t *testing.T) { t.Error("broken on purpose") }
