package cl

import "github.com/safehandle/safehandle/handle/fault"

var (
	createKernel     = declare("clCreateKernel", 3, fault.Acquire)
	createKernels    = declare("clCreateKernelsInProgram", 4, fault.Acquire)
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

// An ArgSetter sets arguments, one at a time. It has a call of its own, since a
// launch would feel the cost of the pool. The zero value is ready to use.
type ArgSetter struct {
	call call
	word uint64
}

// Set sets an argument. It is not thread-safe for the kernel, and does not retain an object.
func (s *ArgSetter) Set(kernel Object, index int, arg *Arg) error {
	var value []byte
	if arg.Large != "" {
		value = []byte(arg.Large)
	} else if !arg.Local {
		s.word = arg.Word
		value = BytesOf(&s.word) // the low bytes come first on all supported machines
	}
	c := &s.call
	c.function, c.args, c.inputs = setKernelArg, c.args[:0], c.inputs[:0]
	code, err := c.word(kernel.ID, uintptr(index), uintptr(arg.Size)).in(value).invoke()
	return c.check(int32(code), err)
}

// An NDRange is the shape of a launch. A zero Local leaves the choice to the driver.
type NDRange struct {
	Dims                  int
	Offset, Global, Local [3]int
}

// Launch enqueues a kernel with the arguments that are set.
func Launch(o Order, kernel Object, r *NDRange) error {
	c := o.start(enqueueNDRange, kernel.ID, uintptr(r.Dims)).triple(r.Offset).triple(r.Global)
	if r.Local[0] == 0 {
		return c.word(0).enqueue(o)
	}
	return c.triple(r.Local).enqueue(o)
}
