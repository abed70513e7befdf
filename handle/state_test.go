package handle

import "testing"

func TestLastGenerationIsNotRenewed(t *testing.T) {
	var s state
	s.word.Store(genMask - genUnit)
	if !s.closeIdle(genMask-genUnit, 0) || !s.renew(genMask-genUnit) || s.gen() != genMask {
		t.Fatalf("word = %#x after the last renewal", s.word.Load())
	}
	if !s.closeIdle(genMask, 0) || s.renew(genMask) {
		t.Fatal("the generation wrapped, which would reopen old handles")
	}
}

func TestOnlyTheLastDropOfAClosedStateReleases(t *testing.T) {
	var s state
	if !s.acquire(0, 0) || s.drop() {
		t.Fatal("an open state was released")
	}
	if !s.acquire(0, 0) || !s.acquire(0, closedBit) || s.acquire(0, 0) || s.acquire(0, closedBit) {
		t.Fatal("a closed state gave a reference")
	}
	if s.drop() || !s.drop() {
		t.Fatal("the wrong drop released")
	}
}
