package clfuzz_test

import (
	"errors"
	"strings"
	"testing"
	"unsafe"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/clfuzz"
	"github.com/safehandle/safehandle/internal/cl"
)

// Each leak is a reference that no handle knows of, so only the driver can tell.
func TestLedgerSeesPlantedLeaks(t *testing.T) {
	watch := fuzz.Watch(clfuzz.Ledger(), fuzz.AllowCascade()) // one for all: a failing ledger takes its time
	old := open(t)
	if !onDriver(old, "Portable") { // for the others, see TestLeakOfOtherCodeNeverPasses
		check(t, errors.Join(old.Close(), watch()))
		return
	}
	program, q := must(old.LoadBinary(binary())), must(old.NewQueue())
	closed := must(clx.Open())
	leak := func(class string, l lender) (release func()) {
		id := must(retain(class, l))
		check(t, l.Close())
		return func() { native("clRelease"+class, id) }
	}
	balanced := clfuzz.Ledger()()
	releases := []func(){
		leak("Kernel", must(program.Kernel("blend"))),
		leak("MemObject", must(clx.NewBuffer[byte](old, 1))),
		leak("Event", must(q.Mark())),
	}
	err := balanced()
	for _, class := range []string{"program", "context", "queue"} {
		if err == nil || !strings.Contains(err.Error(), class+" 0x") {
			t.Errorf("no leak on a %s in: %v", class, err)
		}
	}
	for _, release := range releases {
		release()
	}
	check(t, balanced())

	release := leak("MemObject", must(clx.NewBuffer[byte](closed, 1)))
	check(t, errors.Join(closed.Close(), old.Close()))
	if err := watch(); err == nil || !strings.Contains(err.Error(), "has 1 references, and had 0") {
		t.Errorf("a leak in a closed context gave: %v", err)
	}
	release()
}

func TestLeakOfOtherCodeNeverPasses(t *testing.T) {
	c := open(t)
	balanced := clfuzz.Ledger()()
	var buffer uintptr
	check(t, c.WithPointer(func(context unsafe.Pointer) error {
		buffer = native("clCreateBuffer", uintptr(context), 1, 8, 0, 0)
		return nil
	}))
	defer native("clReleaseMemObject", buffer)
	err := balanced()
	if _, typed := errors.AsType[*clfuzz.DriverError](err); err == nil || errors.Is(err, fuzz.ErrBlind) != typed || typed != onDriver(c, "Intel") {
		t.Errorf("on %v: %v", c.Device(), err)
	}
}

// This is what the manual tells the user of another binding to do.
func TestLeakInAnAdoptedContextNeverPasses(t *testing.T) {
	device := deviceID(t)
	balanced := clfuzz.Ledger()()
	context := native("clCreateContext", 0, 1, uintptr(unsafe.Pointer(&device)), 0, 0, 0)
	native("clRetainContext", context)
	check(t, must(clx.AdoptContext(pointer(context))).Close())
	defer native("clReleaseMemObject", native("clCreateBuffer", context, 1, 8, 0, 0))
	native("clReleaseContext", context)
	if balanced() == nil {
		t.Error("it passed")
	}
}

func TestLeakInsideClxIsSeenOnEveryDriver(t *testing.T) {
	c := open(t)
	balanced := clfuzz.Ledger()()
	b := must(clx.NewBuffer[byte](c, 1))
	if err := balanced(); err == nil || !strings.Contains(err.Error(), "memory object") {
		t.Errorf("got %v", err)
	}
	check(t, errors.Join(b.Close(), balanced()))
}

// deviceID returns the driver's name for the device, and leaves no context open.
func deviceID(t *testing.T) (device uintptr) {
	c := open(t)
	check(t, errors.Join(c.WithPointer(func(context unsafe.Pointer) error {
		native("clGetContextInfo", uintptr(context), cl.CONTEXT_DEVICES, 8, uintptr(unsafe.Pointer(&device)), 0)
		return nil
	}), c.Close()))
	return device
}

func TestLedgerCannotSeeAContextOfAnotherBinding(t *testing.T) {
	device := deviceID(t)
	balanced := clfuzz.Ledger()()
	context := native("clCreateContext", 0, 1, uintptr(unsafe.Pointer(&device)), 0, 0, 0)
	defer native("clReleaseContext", context)
	defer native("clReleaseMemObject", native("clCreateBuffer", context, 1, 8, 0, 0))
	if err := balanced(); !errors.Is(err, fuzz.ErrBlind) || !strings.Contains(err.Error(), "AdoptContext") {
		t.Errorf("got %v", err)
	}
}
