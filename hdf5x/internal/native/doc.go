// Package native is the store on libhdf5: every write, and the reads of files
// that are writable or adopted. Without cgo, it only says that it cannot.
//
// libhdf5 trusts a file, so it is kept from the bytes that are easiest to
// damage: it hands over chunks and strings as they are stored.
package native
