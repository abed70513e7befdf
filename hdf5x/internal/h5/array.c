// Before 1.14.4, libhdf5 converts every array of compounds over the same background
// buffer (HDFGroup/hdf5 pull request 4218). It then takes the strings and sequences
// that it has just stored for the old values of the next array, and deletes them.

#include <stdlib.h>
#include <string.h>

#include "array.h"

#if H5_VERSION_GE(1, 14, 4)

herr_t sh_mend_arrays(void) { return 0; }

#else

// holds_compounds reports whether src and dst are arrays of one shape with compounds in them.
static int holds_compounds(hid_t src, hid_t dst)
{
	hsize_t from[H5S_MAX_RANK] = {0}, to[H5S_MAX_RANK] = {0};
	return H5Tdetect_class(src, H5T_COMPOUND) > 0 && H5Tget_array_dims2(src, from) > 0 &&
		H5Tget_array_dims2(dst, to) > 0 && memcmp(from, to, sizeof from) == 0;
}

// convert_elements converts the elements of one array, or of n adjacent ones, over an empty background.
static herr_t convert_elements(hid_t src, hid_t dst, size_t n, void *buf, hid_t transfer)
{
	hid_t from = H5Tget_super(src), to = H5Tget_super(dst);
	size_t each = H5Tget_size(to), size = H5Tget_size(dst);
	void *background = from < 0 || each == 0 ? NULL : calloc(n, size);
	herr_t status = background ? H5Tconvert(from, to, n * (size / each), buf, background, transfer) : -1;
	free(background);
	if (status < 0)
		sh_save_error();
	if (from >= 0 && H5Tclose(from) < 0)
		status = -1;
	return to >= 0 && H5Tclose(to) >= 0 ? status : -1;
}

static herr_t convert_arrays(hid_t src, hid_t dst, H5T_cdata_t *state, size_t n, size_t stride,
	size_t old_stride, void *buf, void *old, hid_t transfer)
{
	if (state->command != H5T_CONV_CONV) { // for any other pair, libhdf5 goes on to its own conversion
		state->need_bkg = H5T_BKG_NO;
		return state->command == H5T_CONV_FREE || holds_compounds(src, dst) ? 0 : -1;
	}
	if (stride == 0 && n > 0)
		return convert_elements(src, dst, n, buf, transfer);
	for (size_t i = 0; i < n; i++)
		if (convert_elements(src, dst, 1, (char *)buf + i * stride, transfer) < 0)
			return -1;
	return 0;
}

herr_t sh_mend_arrays(void)
{
	hid_t array = H5Tarray_create2(H5T_STD_U8LE, 1, (hsize_t[]){1}); // only its class counts
	if (array < 0)
		return -1;
	herr_t status = H5Tregister(H5T_PERS_SOFT, "safehandle array", array, array, convert_arrays);
	return H5Tclose(array) < 0 ? -1 : status;
}

#endif
