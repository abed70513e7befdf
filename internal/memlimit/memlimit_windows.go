package memlimit

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func lookUp() int64 {
	status := struct { // MEMORYSTATUSEX
		length, _ uint32
		physical  uint64
		_         [6]uint64
	}{length: 64}
	query := windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx")
	_, _, _ = query.Call(uintptr(unsafe.Pointer(&status))) // fails only for a wrong length
	return int64(status.physical)
}
