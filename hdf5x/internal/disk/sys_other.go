//go:build !linux && !darwin

package disk

import (
	"errors"
	"math"
	"os"
)

// On these systems files are only read, and not locked.

func lock(_ *os.File, exclusive bool) error {
	if exclusive {
		return errors.ErrUnsupported
	}
	return nil
}

func unlock(*os.File)                   {}
func checkWritable(string) error        { return errors.ErrUnsupported }
func inheritAccess(_, _ *os.File) error { return errors.ErrUnsupported }
func sizeLimit() int64                  { return math.MaxInt64 }
func freeSpace(*os.File) int64          { return math.MaxInt64 }
func holes(*os.File, int64) int64       { return 0 }
func hasNoName(*os.File) bool           { return false }
