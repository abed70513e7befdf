package handle_test

import (
	"errors"
	"strconv"
	"testing"

	"github.com/safehandle/safehandle/handle"
)

func TestConstructorThatFailsAtStepTenOfTwenty(t *testing.T) {
	j := newJournal(t)
	construct := func(failAt int) (parts []*owned, err error) {
		var s handle.Scope
		defer s.End(&err)
		for step := 1; step <= 20; step++ {
			if step == failAt {
				return nil, errBoom
			}
			h := j.open(strconv.Itoa(step))
			s.Add(h)
			parts = append(parts, h)
		}
		s.Keep()
		return parts, nil
	}
	kept, err := construct(0)
	must(t, err)
	_, err = construct(10)
	wantErr(t, err, errBoom)
	j.want("9", "8", "7", "6", "5", "4", "3", "2", "1")
	for _, h := range kept {
		must(t, h.Use(nop))
		must(t, h.Close())
	}
}

func TestScopeJoinsErrors(t *testing.T) {
	a, b := errors.New("a"), errors.New("b")
	var s handle.Scope
	s.Add(closerFunc(func() error { return a }))
	s.Add(nil)
	s.Add(closerFunc(func() error { return b }))
	err := errBoom
	s.End(&err)
	wantErr(t, err, errBoom, a, b)

	j := newJournal(t)
	s.Add(closerFunc(func() error { return a }))
	s.End(nil)
	if l := j.leaks(); len(l) != 1 || !errors.Is(l[0].Err, a) {
		t.Fatalf("reports = %v", l)
	}
}

func TestScopeClosesAllOnPanic(t *testing.T) {
	j := newJournal(t)
	p := recovered(func() {
		var s handle.Scope
		defer s.End(new(error))
		s.Add(j.open("a"))
		s.Add(j.openWith("b", func() error { panic("release") }))
		s.Add(j.openWith("c", func() error { return errBoom }))
		panic("body")
	})
	if p == nil {
		t.Fatal("the panic was swallowed")
	}
	j.want("c", "b", "a")
	wantErr(t, j.leaks()[0].Err, errBoom)
}

func TestScopeReportsWhatAPanicKeepsItFromReturning(t *testing.T) {
	j := newJournal(t)
	p := recovered(func() {
		var s handle.Scope
		defer s.End(new(error))
		s.Add(closerFunc(func() error { return errBoom }))
		panic("body")
	})
	if l := j.leaks(); p != "body" || len(l) != 1 || !errors.Is(l[0].Err, errBoom) {
		t.Fatalf("recovered %v, reports = %v", p, l)
	}
}
