package fuzz

import (
	"fmt"
	"os"
	"strconv"
	"sync/atomic"

	"pgregory.net/rapid"
)

const (
	faultEnv    = "SAFEHANDLE_FAULT"    // a sweep runs only this target
	sequenceEnv = "SAFEHANDLE_SEQUENCE" // a machine runs only this input, in hex
	traceEnv    = "SAFEHANDLE_TRACE"    // print each fault and step before it runs
	scoutEnv    = "SAFEHANDLE_SCOUT"    // this process is the scout of that Machine
)

var tracing, _ = strconv.ParseBool(os.Getenv(traceEnv))

// trace writes straight to stderr, which survives a crash or a hang in C.
func trace(format string, args ...any) {
	if tracing {
		fmt.Fprintf(os.Stderr, format+"\n", args...)
	}
}

// replayed has the name of the last test in which a sweep or a Machine ran.
var replayed atomic.Value

// failUnlessReplayed is for a sweep or a Machine that a replay does not fit. It
// may be meant for another in the same test.
func failUnlessReplayed(t rapid.TB, err error) {
	check := func() {
		if replayed.Load() != t.Name() {
			t.Error(err)
		}
	}
	if t, ok := t.(TB); ok {
		t.Cleanup(check)
	} else {
		check()
	}
}
