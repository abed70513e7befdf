package main

import (
	"bytes"
	"runtime/pprof"
	"strings"
	"syscall"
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
	before := cpuTime()
	for start := time.Now(); err == nil && time.Since(start) < p.profile; {
		_, err = k.run()
	}
	all := cpuTime() - before
	pprof.StopCPUProfile()
	if err != nil {
		return 0, err
	}
	parsed, err := profile.Parse(&raw)
	if err != nil {
		return 0, err
	}
	// Count the Go samples, since a driver's threads may block the profiler's signal.
	return max(0, 1-float64(timeInGo(parsed))/float64(all)), nil
}

func timeInGo(p *profile.Profile) (total time.Duration) {
	for _, s := range p.Sample {
		if !isNative(s) {
			total += time.Duration(s.Value[0] * p.Period)
		}
	}
	return total
}

// cpuTime returns what all the threads of this process have used.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// isNative reports whether a sample was taken outside Go. The runtime charges
// C code to the function that called it, or to _ExternalCode on C's own threads.
func isNative(s *profile.Sample) bool {
	for depth, location := range s.Location {
		for _, line := range location.Line {
			name := line.Function.Name
			if name == "runtime._ExternalCode" || depth == 0 && (name == "runtime.cgocall" || strings.HasSuffix(name, ".Syscall6")) {
				return true
			}
		}
	}
	return false
}
