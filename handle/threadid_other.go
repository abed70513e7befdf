//go:build !linux

package handle

import (
	"bytes"
	"runtime"
	"strconv"
)

// threadID identifies a goroutine that is locked to its thread. The standard
// library has no thread id here, but a stack dump starts "goroutine 7 [".
func threadID() uint64 {
	var buf [64]byte
	id, err := strconv.ParseUint(string(bytes.Fields(buf[:runtime.Stack(buf[:], false)])[1]), 10, 64)
	if err != nil {
		panic("handle: cannot identify the goroutine: " + err.Error())
	}
	return id
}
