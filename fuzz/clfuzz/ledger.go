// Package clfuzz checks code that uses package clx against the OpenCL driver's
// own books. Pass [Ledger] to any check of package fuzz:
//
//	fuzz.NoLeaks(t, clfuzz.Ledger())
//	fuzz.Sweep(t, scenario, clfuzz.Ledger())
//
// The package's tests are the sweeps and the campaign that clx itself must pass.
package clfuzz

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/safehandle/safehandle/clx/refcount"
	"github.com/safehandle/safehandle/fuzz"
)

// lag is how long a driver may take to let go of commands that have ended.
const lag = 2 * time.Second

// Ledger asks the driver for the reference counts of contexts, queues and
// programs, and fails if any is higher than at the start. Every other object
// holds a reference to one of those, so it sees a leaked buffer, image, kernel
// or event even if that never had a handle, or its context has been closed.
func Ledger() fuzz.Ledger {
	return func() func() error {
		start, err := refcount.Counts()
		return func() error {
			if err != nil {
				return err
			}
			return awaitReturn(start)
		}
	}
}

func awaitReturn(start map[refcount.Object]int) error {
	for began := time.Now(); ; {
		now, err := refcount.Counts()
		if err != nil {
			return err
		}
		var excess []string
		for o, n := range now {
			if n > start[o] {
				excess = append(excess, fmt.Sprintf("%s %#x has %d references, and had %d", o.Class, o.ID, n, start[o]))
			}
		}
		switch waited := time.Since(began); {
		case len(excess) == 0:
			return nil
		case waited > lag:
			slices.Sort(excess)
			return errors.New("the OpenCL driver still holds objects: " + strings.Join(excess, "; "))
		case waited < 100*time.Microsecond:
			runtime.Gosched()
		default:
			time.Sleep(waited / 2)
		}
	}
}
