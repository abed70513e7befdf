//go:build !linux && !darwin && !freebsd && !netbsd && !windows

package disk

import "os"

func fingerprint(*os.File) (string, bool) { return "", false }
