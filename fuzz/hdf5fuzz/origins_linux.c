// The linker sends every call of these functions here (see origins_linux.go), so
// that Go can note the stack that made each id, whichever binding made it.
#include <stdint.h>
#include <hdf5.h>

#include "_cgo_export.h"

static _Atomic int ledgers;

void hdf5fuzz_count_ledgers(int change) { ledgers += change; }

// Each takes at most eight integers or pointers, so one signature forwards them all.
#define PARAMETERS uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g, uint64_t h
#define MAKES(name) \
	hid_t __real_##name(PARAMETERS); \
	hid_t __wrap_##name(PARAMETERS) { \
		hid_t id = __real_##name(a, b, c, d, e, f, g, h); \
		if (id > 0 && ledgers > 0) hdf5fuzzNote(id); \
		return id; \
	}

int __real_H5Iinc_ref(hid_t id);
int __wrap_H5Iinc_ref(hid_t id) {
	int count = __real_H5Iinc_ref(id);
	if (count > 0 && ledgers > 0) hdf5fuzzNote(id);
	return count;
}

MAKES(H5Acreate2) MAKES(H5Acreate_by_name) MAKES(H5Aopen) MAKES(H5Aopen_by_idx) MAKES(H5Aopen_by_name)
MAKES(H5Aget_create_plist) MAKES(H5Aget_space) MAKES(H5Aget_type)
MAKES(H5Dcreate2) MAKES(H5Dcreate_anon) MAKES(H5Dopen2) MAKES(H5Dget_access_plist) MAKES(H5Dget_create_plist)
MAKES(H5Dget_space) MAKES(H5Dget_type)
MAKES(H5Fcreate) MAKES(H5Fopen) MAKES(H5Freopen) MAKES(H5Fget_access_plist) MAKES(H5Fget_create_plist)
MAKES(H5Iget_file_id)
MAKES(H5Gcreate2) MAKES(H5Gcreate_anon) MAKES(H5Gopen2) MAKES(H5Gget_create_plist) MAKES(H5Oopen) MAKES(H5Oopen_by_idx)
MAKES(H5Rdereference2) MAKES(H5Rget_region)
MAKES(H5Pcreate) MAKES(H5Pcopy) MAKES(H5Pdecode) MAKES(H5Pget_elink_fapl) MAKES(H5Pget_virtual_srcspace)
MAKES(H5Pget_virtual_vspace)
MAKES(H5Screate) MAKES(H5Screate_simple) MAKES(H5Scopy) MAKES(H5Sdecode) MAKES(H5Ecreate_stack)
MAKES(H5Eget_current_stack)
MAKES(H5Tcreate) MAKES(H5Tcopy) MAKES(H5Topen2) MAKES(H5Tarray_create2) MAKES(H5Tenum_create) MAKES(H5Tvlen_create)
MAKES(H5Tget_create_plist) MAKES(H5Tget_member_type) MAKES(H5Tget_native_type) MAKES(H5Tget_super)
#if !defined(H5_NO_DEPRECATED_SYMBOLS)
MAKES(H5Acreate1) MAKES(H5Aopen_idx) MAKES(H5Aopen_name) MAKES(H5Dcreate1) MAKES(H5Dopen1) MAKES(H5Gcreate1)
MAKES(H5Gopen1) MAKES(H5Rdereference1) MAKES(H5Tarray_create1) MAKES(H5Topen1)
#endif
#if !defined(H5_NO_DEPRECATED_SYMBOLS) || !H5_VERSION_GE(1, 12, 0)
MAKES(H5Oopen_by_addr)
#endif
#if H5_VERSION_GE(1, 10, 7)
MAKES(H5Scombine_hyperslab) MAKES(H5Scombine_select) MAKES(H5Sselect_project_intersection)
#endif
#if H5_VERSION_GE(1, 12, 0)
MAKES(H5Oopen_by_token) MAKES(H5Ropen_attr) MAKES(H5Ropen_object) MAKES(H5Ropen_region)
#endif
#if !H5_VERSION_GE(2, 0, 0)
MAKES(H5Tdecode)
#endif
#if H5_VERSION_GE(2, 0, 0)
MAKES(H5Tdecode2) MAKES(H5Tcomplex_create)
#endif
