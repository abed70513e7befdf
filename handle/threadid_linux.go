package handle

import "syscall"

// threadID identifies a goroutine that is locked to its thread.
func threadID() uint64 { return uint64(syscall.Gettid()) }
