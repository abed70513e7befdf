// Package cuda is a small wrapper of the CUDA driver API: contexts, device
// memory, and copies up and back. It shows how to make a C library safe with
// packages handle and fuzz; docs/wrapping.md walks through it.
//
// The driver is loaded at run time, so the package builds with no CUDA toolkit
// and with CGO_ENABLED=0. On a machine with no driver [Load] returns [ErrNoDriver].
//
// Every value is safe to share between goroutines and to close in any order.
// After Close, its methods return [handle.ErrClosed]. So do those of a nil or
// zero value, except Close, which returns nil.
package cuda
