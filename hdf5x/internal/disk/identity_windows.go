package disk

import (
	"fmt"
	"os"
	"syscall"
)

// fingerprint adds the time of the file's creation to its index in its volume.
func fingerprint(f *os.File) (string, bool) {
	var info syscall.ByHandleFileInformation
	if syscall.GetFileInformationByHandle(syscall.Handle(f.Fd()), &info) != nil {
		return "", false
	}
	return fmt.Sprint(info.VolumeSerialNumber, info.FileIndexHigh, info.FileIndexLow, info.CreationTime), true
}
