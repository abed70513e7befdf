package cl

import (
	"syscall"
	"unsafe"
)

// sigaction is the kernel's struct on amd64 and arm64.
type sigaction struct {
	handler, flags, restorer uintptr
	mask                     uint64
}

const (
	sigIgn    = 1 // SIG_DFL is 0
	saOnStack = 0x08000000
)

func swapAction(sig syscall.Signal, act *sigaction) (old sigaction) {
	// This fails only for a signal that cannot be caught, which nobody has changed.
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(sig),
		uintptr(unsafe.Pointer(act)), uintptr(unsafe.Pointer(&old)), unsafe.Sizeof(old.mask), 0, 0)
	return old
}

// guardSignals notes the signal handlers, and returns a function that undoes
// what a driver has done to them since. LLVM, inside PoCL, takes 14 signals as
// it starts; with its handlers SIGUSR1 is lost, and a nil dereference in Go
// deletes the files of a build in progress.
func guardSignals() (restore func()) {
	var before [32]sigaction
	for sig := syscall.Signal(1); int(sig) < len(before); sig++ {
		before[sig] = swapAction(sig, nil)
	}
	goHandler := before[syscall.SIGURG].handler
	return func() {
		for sig := syscall.Signal(1); int(sig) < len(before); sig++ {
			switch now := swapAction(sig, nil); {
			case now.handler == before[sig].handler:
			case now.handler <= sigIgn || now.handler == goHandler:
				// The program changed it meanwhile, through os/signal.
			case sig == syscall.SIGFPE:
				// PoCL needs this one to survive a kernel's division by zero.
				// It must not run on a goroutine's small stack.
				now.flags |= saOnStack
				swapAction(sig, &now)
			default:
				swapAction(sig, &before[sig])
			}
		}
	}
}
