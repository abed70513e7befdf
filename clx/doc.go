// Package clx runs OpenCL kernels from Go. The driver's objects cannot be leaked,
// freed twice or used after they are closed, and arguments are checked.
//
// It loads the OpenCL library when it is first used, so it needs neither cgo nor
// headers, and a program that imports it starts on a machine with no driver.
//
// # A first kernel
//
// [Open] picks a device. [Context.Build] compiles OpenCL C, [NewBuffer] and
// [BufferFrom] make device memory, [Queue.Run] launches a kernel with its
// arguments, and [Buffer.Read] waits for the result. The package example shows
// them together.
//
// # Lifetimes
//
// Everything belongs to its [Context], and [Context.Close] closes it all. Close
// things earlier to free their memory, in any order: a [Kernel] outlives its
// [Program], and enqueued work outlives its buffers. If you forget to close
// something, the garbage collector releases and reports it; see package handle.
//
// Using a closed, nil or zero object gives [handle.ErrClosed], unless another
// argument is refused first with [ErrInvalid]. Closing one is harmless.
//
// A context has a memory [Budget], so asking for too much is an error.
//
// # Waiting
//
// Methods that move data to or from a Go slice return when that is done. Run,
// Fill and Copy only enqueue. A method whose name ends in Async only enqueues,
// and returns an [Event]; its slice is kept alive until the command ends, even
// if you close or drop the event.
//
// Commands on one [Queue] run in order. [Queue.After] makes a command wait for
// events. A [UserEvent] is an event that the program itself completes.
//
// Every type may be used from any number of goroutines.
//
// # Other OpenCL code
//
// WithPointer methods lend an object's raw pointer to a callback. The reference stays
// this package's: the callback must not release it, and must retain the object
// to keep it. Adopt functions take over one reference from the caller, and
// release it even if they fail; retain the object first to go on using it.
//
// # Limits
//
// Kernels are trusted code. On a CPU device, an index out of range corrupts the
// process; run the program under Oclgrind to find such mistakes.
//
// Shared virtual memory, pipes, out-of-order queues and contexts of several devices
// are not supported.
//
// # Environment
//
// SAFEHANDLE_OPENCL_DEVICE chooses the device; see [Open].
// SAFEHANDLE_OPENCL_TRACE names a file for a profile of the run; see [Tracing].
// SAFEHANDLE_OPENCL_LIBRARY names a library to load instead of libOpenCL.so.1.
package clx
