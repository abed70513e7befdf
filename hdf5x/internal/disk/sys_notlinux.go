//go:build !linux

package disk

import (
	"errors"
	"os"
)

func openUnnamed(string) (*os.File, error)         { return nil, errors.ErrUnsupported }
func syncData(f *os.File) error                    { return f.Sync() }
func allocate(*os.File, int64, int64) error        { return errors.ErrUnsupported }
func isOpenForWriting(*os.File) (open, known bool) { return false, false }
func announce(*os.File, role, bool) error          { return nil }
func isAnnounced(*os.File, role) bool              { return false }
