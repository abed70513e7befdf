// Package cl is the gate to the OpenCL driver: every call, and all use of
// unsafe, is here. It loads the library at run time and checks no arguments.
package cl

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"sync"

	"github.com/ebitengine/purego"

	"github.com/safehandle/safehandle/handle/fault"
)

// A function is an entry point of the OpenCL library.
type function struct {
	*symbol
	quiet bool // passes no fault point
}

type symbol struct {
	site  fault.Site
	arity int
	addr  uintptr // 0 if the library lacks it
}

var symbols []*symbol

func declare(name string, arity int, kind fault.Kind) function {
	return register(fault.Declare(name, kind), arity)
}

// declareQuiet is for a function that is only ever called quietly.
func declareQuiet(name string, arity int) function {
	return register(fault.Site{Name: name}, arity).quietly()
}

func register(site fault.Site, arity int) function {
	s := &symbol{site: site, arity: arity}
	symbols = append(symbols, s)
	return function{symbol: s}
}

// quietly is for calls whose number depends on timing, such as polling: they
// pass no fault point, or points would not be numbered alike in every run.
func (f function) quietly() function { return function{f.symbol, true} }

// Load opens the library, once.
var Load = sync.OnceValue(func() error {
	name := "libOpenCL.so.1"
	if runtime.GOOS == "darwin" {
		name = "/System/Library/Frameworks/OpenCL.framework/OpenCL"
	}
	defer guardSignals()()
	chosen := os.Getenv("SAFEHANDLE_OPENCL_LIBRARY")
	lib, err := purego.Dlopen(cmp.Or(chosen, name), purego.RTLD_NOW|purego.RTLD_LOCAL)
	var libs []uintptr
	// What the process has already comes first, as it would for a C program. That
	// is how tools such as oclgrind put themselves in, with LD_PRELOAD.
	if _, missing := purego.Dlsym(purego.RTLD_DEFAULT, getPlatformIDs.site.Name); missing == nil && chosen == "" {
		libs = append(libs, purego.RTLD_DEFAULT)
	}
	if err == nil {
		libs = append(libs, lib)
	} else if libs == nil {
		return fmt.Errorf("%w: %w", ErrNoDriver, err)
	}
	for _, s := range symbols {
		for _, lib := range libs {
			if s.addr == 0 {
				s.addr, _ = purego.Dlsym(lib, s.site.Name) // a missing one is reported when it is called
			}
		}
	}
	return nil
})

// TrimHeap makes the C library return free memory to the system, if it is glibc.
func TrimHeap() {
	if trim, err := purego.Dlsym(purego.RTLD_DEFAULT, "malloc_trim"); err == nil {
		purego.SyscallN(trim, 0)
	}
}
