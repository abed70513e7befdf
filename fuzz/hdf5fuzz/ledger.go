// Package hdf5fuzz lets package fuzz ask libhdf5 what it still holds.
//
//	fuzz.NoLeaks(t, hdf5fuzz.Ledger())
//	fuzz.Sweep(t, scenario, hdf5fuzz.Ledger())
//
// The ledger reads libhdf5's own tables, so it sees what any code in the
// process has leaked, whether or not that uses hdf5x.
//
// [SweepCrashes] checks what a kill or a power cut at any instant would leave of
// the files that your code writes.
package hdf5fuzz

/*
#cgo pkg-config: hdf5
#include <hdf5.h>

static hid_t file_in_memory(void) {
	hid_t access = H5Pcreate(H5P_FILE_ACCESS), file = -1;
	if (H5Pset_fapl_core(access, 4096, 0) >= 0)
		file = H5Fcreate("hdf5fuzz: the ledger's proof", H5F_ACC_TRUNC, H5P_DEFAULT, access);
	H5Pclose(access);
	return file;
}

static hid_t make_id(H5I_type_t type) {
	hid_t id = -1;
	switch (type) {
	case H5I_FILE:        id = file_in_memory(); break;
	case H5I_DATATYPE:    id = H5Tcreate(H5T_OPAQUE, 1); break;
	case H5I_DATASPACE:   id = H5Screate(H5S_SCALAR); break;
	case H5I_GENPROP_LST: id = H5Pcreate(H5P_ATTRIBUTE_CREATE); break;
	case H5I_ERROR_STACK: id = H5Ecreate_stack(); break;
	default: break;
	}
	return id;
}

// mark returns an id of the given type that has just been closed.
static hid_t mark(H5I_type_t type) {
	hid_t id = make_id(type);
	return id < 0 || H5Idec_ref(id) < 0 ? -1 : id;
}

// next_valid returns the first open id from first on, or else end.
static hid_t next_valid(hid_t first, hid_t end) {
	while (first < end && H5Iis_valid(first) <= 0)
		first++;
	return first;
}

// The objects of all files, but for named types, which mark finds.
#define IN_FILES (H5F_OBJ_FILE | H5F_OBJ_GROUP | H5F_OBJ_DATASET | H5F_OBJ_ATTR)
static ssize_t count_open(void) { return H5Fget_obj_count(H5F_OBJ_ALL, IN_FILES); }
static ssize_t list_open(hid_t *ids, size_t n) { return H5Fget_obj_ids(H5F_OBJ_ALL, IN_FILES, n, ids); }
*/
import "C"

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/hdf5x"
)

// Ledger returns a ledger of libhdf5's ids: files, groups, datasets,
// attributes, datatypes, dataspaces, property lists and error stacks. It
// fails if one that was opened since its start is still open, or if a file or
// object that was open then has gained a reference.
//
// On Linux each leak is reported with the Go stack that made the id. To record
// that, libhdf5 calls back into Go whenever it makes an id. So your own calls that
// make ids must not be marked "#cgo nocallback".
//
// The first use proves that the ledger sees a leak of each kind.
func Ledger() fuzz.Ledger { return proven }

var proven = fuzz.Ledger(begin).Proven(plants()...)

func begin() (check func() error) {
	var start snapshot
	if err := hdf5x.Exclusive(start.take); err != nil {
		return func() error { return err }
	}
	countLedgers(1)
	stop := sync.OnceFunc(func() { countLedgers(-1) })
	return func() error {
		stop()
		return hdf5x.Exclusive(start.compare)
	}
}

// plants has one leak for each marked type, and a file for those that are listed.
func plants() (all []fuzz.Plant) {
	for _, idType := range append(marked[:], C.H5I_FILE) {
		all = append(all, fuzz.Plant{What: "HDF5 " + typeNames[idType], Leak: func() (undo func() error, err error) {
			var id C.hid_t
			err = hdf5x.Exclusive(func() error { id = C.make_id(idType); return failed(id < 0) })
			return func() error { return hdf5x.Exclusive(func() error { return failed(C.H5Idec_ref(id) < 0) }) }, err
		}})
	}
	return all
}

func failed(did bool) error {
	if did {
		return errQuery
	}
	return nil
}

// libhdf5 cannot list the ids of these types. It numbers them in order,
// though, so two marks enclose all that were made between them.
var marked = [...]C.H5I_type_t{C.H5I_DATATYPE, C.H5I_DATASPACE, C.H5I_GENPROP_LST, C.H5I_ERROR_STACK}

var typeNames = map[C.H5I_type_t]string{
	C.H5I_FILE: "file", C.H5I_GROUP: "group", C.H5I_DATASET: "dataset", C.H5I_ATTR: "attribute",
	C.H5I_DATATYPE: "datatype", C.H5I_DATASPACE: "dataspace",
	C.H5I_GENPROP_LST: "property list", C.H5I_ERROR_STACK: "error stack",
}

type snapshot struct {
	marks      [len(marked)]C.hid_t
	references map[C.hid_t]C.int
}

var errQuery = errors.New("hdf5fuzz: libhdf5 cannot make or list ids")

func (s *snapshot) take() error {
	for i, idType := range marked {
		if s.marks[i] = C.mark(idType); s.marks[i] < 0 {
			return errQuery
		}
	}
	n := C.count_open()
	ids := make([]C.hid_t, max(n, 1))
	if n > 0 {
		n = C.list_open(&ids[0], C.size_t(n))
	}
	if n < 0 {
		return errQuery
	}
	s.references = make(map[C.hid_t]C.int)
	for _, id := range ids[:n] {
		s.references[id] = C.H5Iget_ref(id)
	}
	return nil
}

func (s *snapshot) compare() error {
	var now snapshot
	if err := now.take(); err != nil {
		return err
	}
	var leaked []C.hid_t
	for _, id := range slices.Sorted(maps.Keys(now.references)) {
		if now.references[id] > s.references[id] {
			leaked = append(leaked, id)
		}
	}
	for i, end := range now.marks {
		for id := C.next_valid(s.marks[i], end); id < end; id = C.next_valid(id+1, end) {
			leaked = append(leaked, id)
		}
	}
	var found []error
	for _, id := range leaked {
		f := &fuzz.Finding{What: "leak: libhdf5 still holds " + describe(id), Stack: originOf(id).made}
		if s.references[id] > 0 {
			f.What, f.Stack = "leak: another reference to "+describe(id), originOf(id).referenced
		}
		found = append(found, f)
	}
	return errors.Join(found...)
}

func describe(id C.hid_t) string {
	var name [256]C.char
	idType := C.H5Iget_type(id)
	switch idType {
	case C.H5I_FILE:
		if name := originOf(id).name; name != "" {
			return fmt.Sprintf("file %q", name)
		}
	case C.H5I_ATTR:
		C.H5Aget_name(id, C.size_t(len(name)), &name[0])
	case C.H5I_GROUP, C.H5I_DATASET:
		C.H5Iget_name(id, &name[0], C.size_t(len(name)))
	}
	if name[0] == 0 {
		return fmt.Sprintf("%s %#x", typeNames[idType], id)
	}
	return fmt.Sprintf("%s %q", typeNames[idType], C.GoString(&name[0]))
}
