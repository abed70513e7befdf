package fault_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/handle/fault"
)

func TestOnlyTheChosenPointFails(t *testing.T) {
	free := fault.Declare("free", fault.Release)
	var asked []fault.Site
	disarm, err := fault.Arm(func(s fault.Site) bool { asked = append(asked, s); return s == free })
	if err != nil {
		t.Fatal(err)
	}
	if _, err := fault.Arm(nil); !errors.Is(err, fault.ErrArmed) || !fault.Armed() {
		t.Errorf("a second Arm = %v", err)
	}
	if err := fault.Point("work"); err != nil {
		t.Error(err)
	}
	if err := free.Point(); !errors.Is(err, fault.ErrInjected) || !strings.Contains(err.Error(), "free") {
		t.Errorf("the chosen point gave %v", err)
	}
	disarm()
	disarm()
	if err := free.Point(); err != nil || fault.Armed() {
		t.Errorf("after disarm: %v", err)
	}
	if want := []fault.Site{{Name: "work", Kind: fault.Call}, free}; !slices.Equal(asked, want) {
		t.Errorf("asked about %v, want %v", asked, want)
	}
	fault.Declare("free", fault.Release)
	if got := fault.Declared(); !slices.Equal(got, []fault.Site{free}) {
		t.Errorf("Declared = %v", got)
	}
}
