// Package probe is the Go side of a leak check: it waits for finalizers and
// counts cgo.Handles.
//
// cgosweep copies [Sources] into the test binaries that it builds. So those
// files use only the standard library, and their build constraints give them
// a language version whatever the module's is.
package probe

import "embed"

// Sources holds the files that cgosweep copies.
//
//go:embed handles.go hooks.go settle.go
var Sources embed.FS
