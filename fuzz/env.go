package fuzz

import (
	"fmt"
	"os"
	"strconv"
)

const (
	faultEnv    = "SAFEHANDLE_FAULT"    // a sweep runs only this target
	sequenceEnv = "SAFEHANDLE_SEQUENCE" // a machine runs only this input, in hex
	traceEnv    = "SAFEHANDLE_TRACE"    // print each fault and step before it runs
)

var tracing, _ = strconv.ParseBool(os.Getenv(traceEnv))

// trace writes straight to stderr, which survives a crash or a hang in C.
func trace(format string, args ...any) {
	if tracing {
		fmt.Fprintf(os.Stderr, format+"\n", args...)
	}
}
