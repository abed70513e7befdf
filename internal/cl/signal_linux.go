package cl

import (
	"syscall"
	"unsafe"

	"github.com/ebitengine/purego"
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

// disarmLLVM has the LLVM in PoCL take the signals ahead of time, and gives them
// straight back. LLVM takes them only once, so it then leaves them alone.
//
// Otherwise it would have them for the milliseconds that PoCL takes to start. A
// signal or a nil dereference in that time makes it remove PoCL's SIGFPE handler
// along with its own, and take them all again at the first build.
func disarmLLVM() {
	const rtldNoLoad = 4
	pocl, err := purego.Dlopen("libpocl.so.2", purego.RTLD_LAZY|rtldNoLoad)
	if err != nil {
		return
	}
	// llvm::sys::SetInterruptFunction installs the handlers. Given NULL, it does nothing else.
	install, err := purego.Dlsym(pocl, "_ZN4llvm3sys20SetInterruptFunctionEPFvvE")
	if err != nil {
		return
	}
	for range 3 { // a pass has no effect, unless a signal has undone the one before
		fpe, restore := swapAction(syscall.SIGFPE, nil), guardSignals()
		purego.SyscallN(install, 0)
		restore()
		swapAction(syscall.SIGFPE, &fpe)
	}
}
