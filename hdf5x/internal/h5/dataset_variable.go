package h5

// #include "dataset.h"
import "C"

import (
	"fmt"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

var (
	psetVlenMemManager = call("H5Pset_vlen_mem_manager")
	tregister          = call("H5Tregister")
)

// DreadVariable is Dread for elements with strings or sequences. Those may take
// limit bytes, and last while use runs. They come from an arena: unlike
// H5Treclaim, that also frees what a failed read has made.
func (l Lib) DreadVariable(t Transfer, buf []byte, limit int64, use func()) (err error) {
	list, err := l.Pcreate(ID(C.H5P_CLS_DATASET_XFER_ID_g))
	if err != nil {
		return err
	}
	defer l.Pclose(list, &err)
	if err := l.status(psetVlenMemManager, func() C.herr_t { return C.sh_use_arena(list.c()) }); err != nil {
		return err
	}
	defer C.sh_free_arena()
	C.sh_budget = C.sh_budget_t{left: C.size_t(max(limit, 0))}
	if err = l.dread(t, list.c(), buf); C.sh_budget.over != 0 {
		return fmt.Errorf("%w: its strings or sequences exceed MaxRead", store.ErrTooLarge)
	} else if err == nil {
		use()
	}
	return err
}

// StoredType returns the type in which elements that have strings or sequences
// are read as the file has them, in size bytes. It is closed with Tclose.
func (l Lib) StoredType(size int) (ID, error) {
	if err := l.status(tregister, func() C.herr_t { return C.sh_register_conversions() }); err != nil {
		return 0, err
	}
	return l.NewType(&dtype.Type{Class: dtype.Opaque, Size: size, Tag: C.SH_STORED_TAG})
}
