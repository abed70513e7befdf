package h5

// #include "dataset.h"
import "C"

import (
	"errors"
	"fmt"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
)

var (
	psetVlenMemManager = call("H5Pset_vlen_mem_manager")
	tregister          = call("H5Tregister")
)

// ErrLimit reports strings or sequences that exceed the limit of a read.
var ErrLimit = errors.New("strings or sequences exceed the limit")

// DreadVariable is Dread for elements with strings or sequences. Those may take
// limit bytes, and last while use runs. They come from an arena: unlike
// H5Treclaim, that also frees what a failed read has made.
func (l Lib) DreadVariable(t Transfer, buf []byte, limit int64, use func() error) error {
	C.sh_budget = C.sh_budget_t{limit: C.size_t(limit)}
	return l.withArena(func(list C.hid_t) error {
		if err := overBudget(l.dread(t, list, buf)); err != nil {
			return err
		}
		return use()
	})
}

func (l Lib) withArena(f func(list C.hid_t) error) (err error) {
	list, err := l.Pcreate(ID(C.H5P_CLS_DATASET_XFER_ID_g))
	if err != nil {
		return err
	}
	defer l.Pclose(list, &err)
	if err := l.status(psetVlenMemManager, func() C.herr_t { return C.sh_use_arena(list.c()) }); err != nil {
		return err
	}
	defer C.sh_free_arena()
	return f(list.c())
}

// overBudget replaces the outcome of a read that our own callbacks object to.
func overBudget(err error) error {
	switch {
	case C.sh_budget.over != 0:
		return ErrLimit
	case C.sh_budget.impossible != 0:
		return errImpossible
	}
	return err
}

var errImpossible = fmt.Errorf("%w: it claims to be longer than its file", gheap.ErrDamaged)

// lengthType is what a string or sequence is read as, to have its length counted.
var lengthType = &dtype.Type{Class: dtype.Opaque, Size: 1, Tag: C.SH_LENGTH_TAG}

// CheckLengths refuses values of type t whose strings and sequences claim more
// than limit bytes, or one of which claims more than fileSize elements. libhdf5
// allocates what each one claims before it looks further.
//
// read must read the values as the given type, which is no larger than t, and
// reclaim them. It is called once for each level of nesting.
func (l Lib) CheckLengths(t *dtype.Type, limit, fileSize int64, read func(datatype ID) error) (err error) {
	for depth := 0; err == nil; depth++ {
		lengths := t.Replace(depth, lengthType)
		if lengths == nil {
			break
		}
		datatype, typeErr := l.convertedType(lengths)
		if typeErr != nil {
			return typeErr
		}
		C.sh_budget = C.sh_budget_t{limit: C.size_t(limit), longest: C.size_t(fileSize)}
		err = overBudget(read(datatype))
		l.Tclose(datatype, &err)
	}
	return err
}

// DcheckLengths is CheckLengths for the elements of a transfer. It overwrites buf.
func (l Lib) DcheckLengths(t Transfer, elem *dtype.Type, buf []byte, limit, fileSize int64) error {
	return l.CheckLengths(elem, limit, fileSize, func(datatype ID) error {
		t.Type = datatype
		return l.withArena(func(list C.hid_t) error { return l.dread(t, list, buf) })
	})
}

// StoredType returns the type in which elements that have strings or sequences
// are read as the file has them, in size bytes. It is closed with Tclose.
func (l Lib) StoredType(size int) (ID, error) {
	return l.convertedType(&dtype.Type{Class: dtype.Opaque, Size: size, Tag: C.SH_STORED_TAG})
}

// convertedType is NewType for a type that needs our own conversions.
func (l Lib) convertedType(t *dtype.Type) (ID, error) {
	if err := l.status(tregister, func() C.herr_t { return C.sh_register_conversions() }); err != nil {
		return 0, err
	}
	return l.NewType(t)
}
