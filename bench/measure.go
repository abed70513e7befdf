package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

// A side is one implementation of a case, set up and waiting in its loop.
type side interface {
	// run times n operations. After an error the side is gone.
	run(n int) (sample, error)
	// stop ends the loop and waits for the clean-up.
	stop() error
}

// A sample is the cost of one turn.
type sample struct {
	elapsed time.Duration
	wall    time.Duration // elapsed, and the pauses
	allocs  uint64        // Go sides only
}

// A pace says how long to measure.
type pace struct {
	turn      time.Duration // of one side in one round
	rounds    int
	minRounds int           // for operations that take longer than a turn
	setUps    int           // for a case that ends near a target
	profile   time.Duration // of a case that misses a target, or 0
}

var (
	fullPace  = pace{turn: 20 * time.Millisecond, rounds: 11, minRounds: 5, setUps: 2, profile: time.Second}
	quickPace = pace{turn: 5 * time.Millisecond, rounds: 5, minRounds: 1, setUps: 1}
)

// A result is a measured case.
type result struct {
	Case
	ours  cost
	peers []comparison

	profiled bool
	native   float64 // the share of our CPU time that is spent in C or in system calls
}

// A cost is the median for one operation.
type cost struct{ ns, allocs float64 }

type comparison struct {
	Peer
	cost
	speedup float64 // the median over the rounds of the peer's time divided by ours
}

func (c comparison) missed() bool { return c.speedup < c.target }

// near reports whether the luck of one set-up could decide the verdict.
func (c comparison) near() bool { return c.speedup > c.target/1.1 && c.speedup < c.target*1.1 }

// A contender is one side of a case, with its measurements so far.
type contender struct {
	Peer
	side       side // nil unless it is set up
	n          int  // operations in a turn
	ns, allocs []float64
}

// measure runs one case.
func (w *workshop) measure(c Case, p pace) (result, error) {
	all := []*contender{{Peer: Go("ours", c.Ours)}}
	for _, peer := range c.Peers {
		all = append(all, &contender{Peer: peer})
	}
	return w.compare(c, p, all)
}

// compare measures all[0] against the rest.
func (w *workshop) compare(c Case, p pace, all []*contender) (r result, err error) {
	// Where a side's memory and threads happen to lie moves all its rounds
	// alike, so more rounds are no substitute for setting up again.
	for range p.setUps {
		if err := w.setUp(c, all, func() error { return race(all, p) }); err != nil {
			return result{}, err
		}
		r = result{Case: c, ours: all[0].cost()}
		for _, k := range all[1:] {
			r.peers = append(r.peers, comparison{k.Peer, k.cost(), medianRatio(k.ns, all[0].ns)})
		}
		if !slices.ContainsFunc(r.peers, comparison.near) {
			break
		}
	}
	if r.profiled = p.profile > 0 && slices.ContainsFunc(r.peers, comparison.missed); r.profiled {
		err = w.setUp(c, all[:1], func() (err error) {
			r.native, err = nativeShare(all[0], p)
			return err
		})
	}
	return r, err
}

// setUp has the contenders waiting in their loops while f runs.
func (w *workshop) setUp(c Case, all []*contender, f func() error) (err error) {
	dir := filepath.Join(w.dir, "case")
	defer func() {
		for _, k := range all {
			if k.side != nil {
				err = errors.Join(err, k.blame(k.side.stop()))
				k.side = nil
			}
		}
		err = errors.Join(err, os.RemoveAll(dir))
	}()

	input := filepath.Join(dir, "input")
	if err := os.MkdirAll(input, 0o700); err != nil {
		return err
	}
	if c.Input != nil {
		if err := attempt(func() { c.Input(filepath.Join(input, "input")) }); err != nil {
			return fmt.Errorf("input: %w", err)
		}
	}
	for i, k := range all {
		own := filepath.Join(dir, strconv.Itoa(i))
		if err := os.CopyFS(own, os.DirFS(input)); err != nil {
			return err
		}
		if k.side, err = k.start(w, own); err != nil {
			return k.blame(err)
		}
	}
	return f()
}

// race gives the contenders turns, starting each round with the next of them,
// so that a drift in the machine's speed reaches all alike.
func race(all []*contender, p pace) error {
	for _, k := range all {
		if err := k.calibrate(p.turn); err != nil {
			return err
		}
	}
	deadline := time.Now().Add(2 * p.turn * time.Duration(p.rounds*len(all)))
	for round := 0; round < p.minRounds || round < p.rounds && time.Now().Before(deadline); round++ {
		for i := range all {
			k := all[(round+i)%len(all)]
			s, err := k.run()
			if err != nil {
				return err
			}
			k.ns = append(k.ns, float64(s.elapsed)/float64(k.n))
			k.allocs = append(k.allocs, float64(s.allocs)/float64(k.n))
			k.resize(s, p.turn) // or one stall while calibrating would spoil every round
		}
	}
	return nil
}

// calibrate warms the side up and finds how many operations fill a turn.
func (k *contender) calibrate(turn time.Duration) error {
	k.n = 1
	if _, err := k.run(); err != nil { // the first operation is often far slower
		return err
	}
	for {
		s, err := k.run()
		if err != nil {
			return err
		}
		if filled := k.resize(s, turn); filled > 0.5 {
			return nil
		}
	}
}

// resize sizes the next turn by the last, and returns how full that one was.
func (k *contender) resize(last sample, turn time.Duration) (filled float64) {
	// The second bound stops a side that is mostly paused.
	filled = max(float64(last.elapsed)/float64(turn), float64(last.wall)/float64(3*turn))
	k.n = max(1, int(float64(k.n)*min(1/filled, 100)))
	return filled
}

func (k *contender) run() (sample, error) {
	s, err := k.side.run(k.n)
	if err != nil {
		k.side = nil
	}
	return s, k.blame(err)
}

func (k *contender) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", k.name, err)
}

func (k *contender) cost() cost { return cost{median(k.ns), median(k.allocs)} }

func medianRatio(over, under []float64) float64 {
	ratios := make([]float64, len(over))
	for i := range ratios {
		ratios[i] = over[i] / under[i]
	}
	return median(ratios)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}
