package fuzz_test

import (
	"errors"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/handle/fault"
)

func TestLedgerProvesOnceThatItSees(t *testing.T) {
	held, planted := 0, 0
	plant := fuzz.Plant{What: "block", Leak: func() (func() error, error) {
		held, planted = held+1, planted+1
		return func() error { held--; return nil }, nil
	}}
	blocks := fuzz.Counter("blocks", func() int { return held })
	if fuzz.Sweep(t, tidy, blocks.Proven(plant)); planted != 1 || held != 0 {
		t.Errorf("planted %d times, and left %d", planted, held)
	}

	failing := fuzz.Plant{What: "block", Leak: func() (func() error, error) { return nil, errors.New("no device") }}
	for name, blind := range map[string]fuzz.Ledger{
		"sees nothing":  fuzz.Counter("blocks", func() int { return 0 }).Proven(plant),
		"sees no undo":  fuzz.Counter("blocks", func() int { return planted }).Proven(plant),
		"cannot be put": blocks.Proven(failing),
	} {
		m := pinnedMachine()
		m.Options = []fuzz.Option{blind}
		_, sweepErr := fuzz.RunSweep(tidy, blind)
		for _, err := range []error{fuzz.Watch(blind)(), sweepErr, m.Run(stamp(3))} {
			if !errors.Is(err, fuzz.ErrBlind) {
				t.Errorf("a ledger that %s gave %v", name, err)
			}
		}
	}
}

func TestTentativeLeakMustComeBack(t *testing.T) {
	whole(t)
	for _, once := range []bool{true, false} {
		held := 0
		grow := func() {
			if !once || held == 0 {
				held++
			}
		}
		heap := fuzz.Ledger(func() func() error {
			before := held
			return func() error {
				if held == before {
					return nil
				}
				return &fuzz.Finding{What: "a block", Tentative: true}
			}
		})
		_, sweepErr := fuzz.RunSweep(func() error {
			err := fault.Point("work")
			if err != nil {
				grow()
			}
			return err
		}, heap)
		m := pinnedMachine()
		held, m.Options, m.End = 0, []fuzz.Option{heap}, func(*fuzz.Pool) error { grow(); return nil }
		if machineErr := m.Run(stamp(3)); (sweepErr == nil) != once || (machineErr == nil) != once {
			t.Errorf("growing only once is %v, and gave %v and %v", once, sweepErr, machineErr)
		}
	}
}
