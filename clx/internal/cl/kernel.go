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

// SetArg sets an argument to value or, if that is empty, to size bytes of local
// memory. It is not thread-safe, and does not retain an object.
func SetArg(kernel Object, index, size int, value []byte) error {
	return setKernelArg.with(kernel.ID, uintptr(index), uintptr(size)).in(value).status()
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
