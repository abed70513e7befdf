package cl

import (
	"unsafe"

	"github.com/safehandle/safehandle/handle/fault"
)

var (
	createKernel     = declare("clCreateKernel", 3, fault.Acquire)
	createKernels    = declare("clCreateKernelsInProgram", 4, fault.Acquire)
	cloneKernel      = declareQuiet("clCloneKernel", 2)
	getKernelArgInfo = declare("clGetKernelArgInfo", 6, fault.Call)
	getWorkGroupInfo = declare("clGetKernelWorkGroupInfo", 6, fault.Call)
	setKernelArg     = declare("clSetKernelArg", 4, fault.Call)
	enqueueNDRange   = declare("clEnqueueNDRangeKernel", 9, fault.Call)
)

// CreateKernel makes one of a program's kernels.
func CreateKernel(program Object, name string) (Object, error) {
	return createKernel.with(program.ID).text(name).object(Kernel)
}

// CreateKernels makes all of a program's kernels.
func CreateKernels(program Object) ([]Object, error) {
	ids, err := enumerate[uintptr](createKernels, program.ID)
	kernels := make([]Object, len(ids))
	for i, id := range ids {
		kernels[i] = Kernel.Own(id)
	}
	return kernels, err
}

// CloneKernel makes a copy of a kernel. It needs OpenCL 2.1.
func CloneKernel(kernel Object) (Object, error) { return cloneKernel.with(kernel.ID).object(Kernel) }

// QueryParam starts reading the declaration of a kernel's parameter.
func QueryParam(kernel Object, index int) *Query {
	return query(getKernelArgInfo, kernel.ID, uintptr(index))
}

// QueryWorkGroup starts reading a kernel's limits on a device.
func QueryWorkGroup(kernel Object, device uintptr) *Query {
	return query(getWorkGroupInfo, kernel.ID, device)
}

// An Arg is a kernel's argument.
type Arg struct {
	Size  int
	Word  uint64 // the value, if it is an object or a scalar
	Large string // the value otherwise
	Local bool   // it has no value, and is Size bytes of local memory
}

// An NDRange is the shape of a launch. A zero Local leaves the choice to the driver.
type NDRange struct {
	Dims                  int
	Offset, Global, Local [3]int
}

// A Launcher sets a kernel's arguments and enqueues it, for one goroutine at a
// time. It holds what the driver is pointed to, since a launch would feel the
// cost of building each call from the pool. The caller keeps it alive.
type Launcher struct {
	Kernel Object

	args  [9]uintptr // the last three stay zero: no wait list, and no event
	word  uint64
	large []byte
	shape NDRange
}

// Set sets an argument. It does not retain an object.
func (l *Launcher) Set(index int, arg *Arg) error {
	var value uintptr
	if arg.Large != "" {
		l.large = append(l.large[:0], arg.Large...)
		value = Address(l.large)
	} else if !arg.Local {
		l.word = arg.Word
		value = uintptr(unsafe.Pointer(&l.word)) // the low bytes come first on all supported machines
	}
	l.args[0], l.args[1], l.args[2], l.args[3] = l.Kernel.ID, uintptr(index), uintptr(arg.Size), value
	code, err := setKernelArg.invoke(l.args[:4], nil)
	return setKernelArg.check(int32(code), err)
}

// Launch enqueues the kernel with the arguments that are set.
func (l *Launcher) Launch(o *Order, r *NDRange) error {
	l.shape = *r
	l.args[0], l.args[1], l.args[2] = o.Queue.ID, l.Kernel.ID, uintptr(r.Dims)
	l.args[3], l.args[4], l.args[5] = uintptr(unsafe.Pointer(&l.shape.Offset)), uintptr(unsafe.Pointer(&l.shape.Global)), 0
	if r.Local[0] != 0 {
		l.args[5] = uintptr(unsafe.Pointer(&l.shape.Local))
	}
	if o.Event != nil || len(o.After) > 0 {
		return enqueueNDRange.with(l.args[:6]...).enqueue(*o)
	}
	code, err := enqueueNDRange.invoke(l.args[:], nil)
	return enqueueNDRange.check(int32(code), err)
}
