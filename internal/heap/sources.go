//go:build linux && cgo

package heap

import "embed"

// Sources holds the allocator's C files. Compiled with -DSH_PRELOAD, they make
// a library for LD_PRELOAD, which takes its commands from package probe.
//
//go:embed native.h allocator.c blocks.c deaths.c preload.c redirect.c server.c stack.c watch.c
var Sources embed.FS
