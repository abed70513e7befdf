package cuda

// This file is the raw layer. It holds every native call.

import (
	"errors"
	"fmt"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/handle/gate"
)

// The driver's own types.
type (
	device    int32   // CUdevice
	context   uintptr // CUcontext
	devicePtr uint64  // CUdeviceptr
)

// One fault point for each function, under its exported name.
var (
	initSite        = fault.Declare("cuInit", fault.Call)
	deviceGetSite   = fault.Declare("cuDeviceGet", fault.Call)
	totalMemSite    = fault.Declare("cuDeviceTotalMem_v2", fault.Call)
	ctxCreateSite   = fault.Declare("cuCtxCreate_v2", fault.Acquire)
	ctxDestroySite  = fault.Declare("cuCtxDestroy_v2", fault.Release)
	memAllocSite    = fault.Declare("cuMemAlloc_v2", fault.Acquire)
	memFreeSite     = fault.Declare("cuMemFree_v2", fault.Release)
	memsetSite      = fault.Declare("cuMemsetD8_v2", fault.Call)
	copyUpSite      = fault.Declare("cuMemcpyHtoD_v2", fault.Call)
	copyBackSite    = fault.Declare("cuMemcpyDtoH_v2", fault.Call)
	errorNameSite   = fault.Declare("cuGetErrorName", fault.Diagnostic)
	errorStringSite = fault.Declare("cuGetErrorString", fault.Diagnostic)
)

// A Driver is a loaded CUDA driver. It stays loaded until the process ends,
// because a driver starts threads of its own.
type Driver struct {
	gate gate.Gate[Code]

	cuInit           func(flags uint32) Code
	cuDeviceGet      func(out *device, ordinal int32) Code
	cuDeviceTotalMem func(out *uintptr, dev device) Code
	cuCtxCreate      func(out *context, flags uint32, dev device) Code
	cuCtxDestroy     func(ctx context) Code
	cuMemAlloc       func(out *devicePtr, size uintptr) Code
	cuMemFree        func(ptr devicePtr) Code
	cuMemsetD8       func(ptr devicePtr, value byte, size uintptr) Code
	cuMemcpyHtoD     func(dst devicePtr, src []byte, size uintptr) Code
	cuMemcpyDtoH     func(dst []byte, src devicePtr, size uintptr) Code
	cuGetErrorName   func(code Code, out **byte) Code
	cuGetErrorString func(code Code, out **byte) Code
}

// Load loads and initialises the system's CUDA driver.
func Load() (*Driver, error) { return LoadFile("libcuda.so.1") }

// LoadFile is [Load] for the driver in the named shared library.
func LoadFile(path string) (*Driver, error) {
	library, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, &Error{Op: "dlopen", Err: fmt.Errorf("%w: %w", ErrNoDriver, err)}
	}
	d := new(Driver)
	d.gate = gate.Gate[Code]{Failure: OutOfMemory, Error: d.newError, Concurrent: true}
	for _, f := range []struct {
		site    fault.Site
		pointer any
	}{
		{initSite, &d.cuInit},
		{deviceGetSite, &d.cuDeviceGet},
		{totalMemSite, &d.cuDeviceTotalMem},
		{ctxCreateSite, &d.cuCtxCreate},
		{ctxDestroySite, &d.cuCtxDestroy},
		{memAllocSite, &d.cuMemAlloc},
		{memFreeSite, &d.cuMemFree},
		{memsetSite, &d.cuMemsetD8},
		{copyUpSite, &d.cuMemcpyHtoD},
		{copyBackSite, &d.cuMemcpyDtoH},
		{errorNameSite, &d.cuGetErrorName},
		{errorStringSite, &d.cuGetErrorString},
	} {
		address, err := purego.Dlsym(library, f.site.Name)
		if err != nil {
			err = &Error{Op: "dlsym", Err: fmt.Errorf("%w: %w", errors.ErrUnsupported, err)}
			return nil, errors.Join(err, purego.Dlclose(library))
		}
		purego.RegisterFunc(f.pointer, address)
	}
	if err := d.gate.Call(initSite, func() Code { return d.cuInit(0) }); err != nil {
		return nil, err
	}
	return d, nil
}

// lookUps is a gate of its own, since a look-up that fails must not be looked up.
var lookUps = gate.Gate[Code]{Concurrent: true}

// lookUp asks the driver for a code's name or description. The look-up can
// itself fail: the stub library then leaves the pointer untouched, and the real
// driver sets it to NULL.
func lookUp(site fault.Site, native func(Code, **byte) Code, code Code) string {
	text, _ := gate.Out(&lookUps, site, func(out **byte) Code { return native(code, out) })
	return unix.BytePtrToString(text) // "" for nil, which is what a failure gives
}

func (d *Driver) deviceGet(ordinal int32) (device, error) {
	return gate.Out(&d.gate, deviceGetSite, func(out *device) Code { return d.cuDeviceGet(out, ordinal) })
}

func (d *Driver) totalMem(dev device) (uintptr, error) {
	return gate.Out(&d.gate, totalMemSite, func(out *uintptr) Code { return d.cuDeviceTotalMem(out, dev) })
}

// ctxCreate also makes the new context current on the calling thread, where all
// the calls below must then be made.
func (d *Driver) ctxCreate(dev device) (context, error) {
	return gate.Out(&d.gate, ctxCreateSite, func(out *context) Code { return d.cuCtxCreate(out, 0, dev) })
}

func (d *Driver) ctxDestroy(ctx context) error {
	return d.gate.Call(ctxDestroySite, func() Code { return d.cuCtxDestroy(ctx) })
}

func (d *Driver) memAlloc(size int) (devicePtr, error) {
	return gate.Out(&d.gate, memAllocSite, func(out *devicePtr) Code { return d.cuMemAlloc(out, uintptr(size)) })
}

func (d *Driver) memFree(ptr devicePtr) error {
	return d.gate.Call(memFreeSite, func() Code { return d.cuMemFree(ptr) })
}

func (d *Driver) memZero(ptr devicePtr, size int) error {
	return d.gate.Call(memsetSite, func() Code { return d.cuMemsetD8(ptr, 0, uintptr(size)) })
}

// Both copies are done with ordinary host memory by the time they return, so
// the slice needs no pinning.
func (d *Driver) copyUp(dst devicePtr, src []byte) error {
	return d.gate.Call(copyUpSite, func() Code { return d.cuMemcpyHtoD(dst, src, uintptr(len(src))) })
}

func (d *Driver) copyBack(dst []byte, src devicePtr) error {
	return d.gate.Call(copyBackSite, func() Code { return d.cuMemcpyDtoH(dst, src, uintptr(len(dst))) })
}
