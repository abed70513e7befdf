package fuzz_test

import (
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/handle"
)

func TestOperationThatCannotRunFails(t *testing.T) {
	m := pinnedMachine()
	m.Ops = append(m.Ops, fuzz.Op(4, "mistyped", accept[fuzz.Ref[*handle.Owned[string]]], nil))
	r := &recorder{TB: t}
	m.Test(r)
	wantText(t, r.err, "mistyped never ran")
}

func TestFaultDoesNotExcuseAPanickingRelease(t *testing.T) {
	m := pinnedMachine()
	m.Ops[0] = fuzz.Op(1, "open", func(p *fuzz.Pool, _ fuzz.None) (fuzz.None, error) {
		p.Add(handle.Own(1, func(int) error {
			if err := freeSite.Point(); err != nil {
				panic(err)
			}
			return nil
		}))
		return fuzz.None{}, nil
	}, nil)
	const open, forget, failOnce, collect = 0, 246, 230, 248
	wantText(t, m.Run(append(stamp(3), open, 0, forget, 0, failOnce, 0, collect, 0)), "release panicked")
}

func TestArgumentsThatCannotBeFilledAreBlamedOnTheirOperation(t *testing.T) {
	m := pinnedMachine()
	line := nextLine()
	m.Ops[0] = fuzz.Op(1, "send", func(*fuzz.Pool, chan int) (fuzz.None, error) { return fuzz.None{}, nil }, nil)
	err := m.Run(append(stamp(3), 0, 0))
	wantText(t, err, line+"fuzz: this sequence fails")
	wantText(t, err, "cannot fill the arguments of send")
}
