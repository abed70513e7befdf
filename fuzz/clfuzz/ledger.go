// Package clfuzz checks code that uses package clx for leaked OpenCL objects.
// Pass [Ledger] to any check of package fuzz:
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
	"sync/atomic"
	"time"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/internal/cl"
)

// lag is how long a driver may take to let go of commands that have ended.
const lag = 2 * time.Second

// Ledger fails if more OpenCL objects are alive at the end than at the start.
//
// It watches the contexts that came from clx.Open or clx.AdoptContext, and no others.
// In those it sees what clx holds, on every driver. On PoCL and Rusticl it also sees
// what other code makes or retains there, even after the context is closed.
//
// OpenCL cannot list its contexts, so the ledger does not learn of one that another
// binding makes. To have that one watched, retain it and give it to clx.AdoptContext.
//
// It fails with [fuzz.ErrBlind] where it knows that it cannot see:
//
//   - Other code was given a pointer, on a driver whose reference counts leave
//     objects out, such as Intel's. The error is a [DriverError]. Run such a test on PoCL.
//   - The code under test never used clx, and clx had no context open.
func Ledger() fuzz.Ledger {
	var used atomic.Bool // kept over all runs, since a sweep may fail one before it reaches clx
	return func() func() error {
		start, err := cl.TakeCensus()
		return func() error {
			if err != nil {
				return err
			}
			end, err := awaitReturn(start)
			if err != nil {
				return err
			}
			if end.UsedSince(start) {
				used.Store(true)
			} else if !used.Load() {
				return fmt.Errorf("%w the contexts of other bindings, and clx had none: give yours to clx.AdoptContext", fuzz.ErrBlind)
			}
			for _, d := range end.SharedSince(start) {
				err = errors.Join(err, seesOtherCode(d))
			}
			return err
		}
	}
}

func awaitReturn(start *cl.Census) (*cl.Census, error) {
	for began := time.Now(); ; {
		now, err := cl.TakeCensus()
		if err != nil {
			return nil, err
		}
		switch grown, waited := growth(start, now), time.Since(began); {
		case len(grown) == 0:
			return now, nil
		case waited > lag:
			return nil, errors.New("the OpenCL driver still holds objects: " + strings.Join(grown, "; "))
		case waited < 100*time.Microsecond:
			runtime.Gosched()
		default:
			time.Sleep(waited / 2)
		}
	}
}

// growth describes each count that has risen.
func growth(start, now *cl.Census) (grown []string) {
	for class, n := range now.Held {
		if had := start.Held[class]; n > had {
			grown = append(grown, fmt.Sprintf("clx has %d of class %q, and had %d", n, class.Name, had))
		}
	}
	for o, n := range now.References {
		if had := start.References[o]; n > had {
			grown = append(grown, fmt.Sprintf("%s %#x has %d references, and had %d", o.Class.Name, o.ID, n, had))
		}
	}
	slices.Sort(grown)
	return grown
}
