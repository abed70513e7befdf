package main

import (
	"bytes"
	"errors"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/google/pprof/profile"
)

// nativeShare profiles a Go side for a while, and returns the share of its CPU
// time that was spent in C or in a system call.
func nativeShare(k *contender, p pace) (float64, error) {
	if err := k.calibrate(p.profile / 4); err != nil {
		return 0, err
	}
	var raw bytes.Buffer
	if err := pprof.StartCPUProfile(&raw); err != nil {
		return 0, err
	}
	var err error
	for start := time.Now(); err == nil && time.Since(start) < p.profile; {
		_, err = k.run()
	}
	pprof.StopCPUProfile()
	if err != nil {
		return 0, err
	}
	parsed, err := profile.Parse(&raw)
	if err != nil {
		return 0, err
	}
	var native, all int64
	for _, s := range parsed.Sample {
		all += s.Value[0]
		if isNative(s) {
			native += s.Value[0]
		}
	}
	if all == 0 {
		return 0, errors.New("the profile has no samples")
	}
	return float64(native) / float64(all), nil
}

// isNative reports whether a sample was taken outside Go. The runtime charges
// C code to the function that called it, or to _ExternalCode on C's own threads.
func isNative(s *profile.Sample) bool {
	for _, location := range s.Location {
		if len(location.Line) > 0 {
			innermost := location.Line[0].Function.Name
			return innermost == "runtime.cgocall" || innermost == "runtime._ExternalCode" || strings.HasSuffix(innermost, ".Syscall6")
		}
	}
	return false
}
