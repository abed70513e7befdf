package clfuzz_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/clfuzz"
)

// Each leak is a reference that no handle knows of, so only the driver can tell.
func TestLedgerSeesPlantedLeaks(t *testing.T) {
	watch := fuzz.Watch(clfuzz.Ledger()) // one for all: a failing ledger takes its time
	old := open(t)
	program, q := must(old.LoadBinary(binary())), must(old.NewQueue())
	closed := must(clx.Open())
	leak := func(class string, l lender) (release func()) {
		id := must(retain(class, l))
		check(t, l.Close())
		return func() { native("clRelease"+class, id) }
	}
	balanced := clfuzz.Ledger()()
	releases := []func(){
		leak("Kernel", must(program.Kernel("blend"))),
		leak("MemObject", must(clx.NewBuffer[byte](old, 1))),
	}
	wanted := []string{"program", "context"}
	if !simulated(old) { // Oclgrind's events hold no reference
		releases, wanted = append(releases, leak("Event", must(q.Mark()))), append(wanted, "queue")
	}
	err := balanced()
	for _, class := range wanted {
		if err == nil || !strings.Contains(err.Error(), class+" 0x") {
			t.Errorf("no leak on a %s in: %v", class, err)
		}
	}
	for _, release := range releases {
		release()
	}
	check(t, balanced())

	release := leak("MemObject", must(clx.NewBuffer[byte](closed, 1)))
	check(t, errors.Join(closed.Close(), old.Close()))
	if err := watch(); err == nil || !strings.Contains(err.Error(), "has 1 references, and had 0") {
		t.Errorf("a leak in a closed context gave: %v", err)
	}
	release()
}
