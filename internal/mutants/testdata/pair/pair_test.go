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

var prepared bool

func TestPrepares(*testing.T) { prepared = true }

func TestDependent(t *testing.T) {
	if Both() != nil || !prepared {
		t.Error("not prepared")
	}
}
