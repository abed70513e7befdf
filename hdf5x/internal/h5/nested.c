#include <stdlib.h>
#include <string.h>

#include "nested.h"
#include "reference.h"

#if H5_VERSION_GE(1, 14, 4)

herr_t sh_mend_arrays(void) { return 0; }
herr_t sh_empty_attr(hid_t attr, hid_t type) { return 0; }
herr_t sh_empty_elements(hid_t dataset, hid_t type, hid_t memory, hid_t file) { return 0; }

#else

// libhdf5 converts every array of compounds over the same background buffer
// (HDFGroup/hdf5 pull request 4218). It then takes the strings and sequences that
// it has just stored for the old values of the next array, and deletes them.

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
	return sh_drop_type(to, sh_drop_type(from, status));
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
	return array < 0 ? -1 : sh_drop_type(array, H5Tregister(H5T_PERS_SOFT, "safehandle array", array, array, convert_arrays));
}

// When a sequence replaces a longer one, libhdf5 frees what the extra elements point at.
// If those are compounds or arrays, it takes their first bytes for the pointer (pull request
// 4140), and fails or frees something else. It does not look inside a sequence that is
// replaced by an empty one, so that is written first.

enum place { OUTSIDE, IN_SEQUENCE, DEEP_IN_SEQUENCE };

// is_misread returns 1 if type, which lies at the given place, leads to that mistake, or -1 on failure.
static int is_misread(hid_t type, enum place at)
{
	enum place inside = at == OUTSIDE ? OUTSIDE : DEEP_IN_SEQUENCE;
	int found = 0;
	switch (H5Tget_class(type)) {
	case H5T_NO_CLASS:
		return -1;
	case H5T_STRING:
		return at == DEEP_IN_SEQUENCE ? H5Tis_variable_str(type) : 0;
	case H5T_VLEN:
		if (at == DEEP_IN_SEQUENCE)
			return 1;
		inside = IN_SEQUENCE;
		// fall through
	case H5T_ARRAY: {
		hid_t base = H5Tget_super(type);
		return base < 0 ? -1 : sh_drop_type(base, is_misread(base, inside));
	}
	case H5T_COMPOUND:
		for (int i = 0, n = H5Tget_nmembers(type); found == 0 && i < n; i++) {
			hid_t member = H5Tget_member_type(type, i);
			found = member < 0 ? -1 : sh_drop_type(member, is_misread(member, inside));
		}
		return found;
	default:
		return 0;
	}
}

static int needs_emptying(hid_t type)
{
	htri_t has_sequence = H5Tdetect_class(type, H5T_VLEN); // this copies nothing
	return has_sequence > 0 ? is_misread(type, OUTSIDE) : has_sequence;
}

// zeros_for allocates an empty value for each element of space, which it closes.
static void *zeros_for(hid_t space, hid_t type)
{
	hssize_t n = space < 0 ? -1 : H5Sget_simple_extent_npoints(space);
	if (space < 0 || H5Sclose(space) < 0 || n < 0)
		return NULL;
	return calloc(n + 1, H5Tget_size(type));
}

herr_t sh_empty_attr(hid_t attr, hid_t type)
{
	int needed = needs_emptying(type);
	if (needed <= 0)
		return needed;
	void *zeros = zeros_for(H5Aget_space(attr), type);
	herr_t status = zeros ? H5Awrite(attr, type, zeros) : -1;
	free(zeros);
	return status;
}

herr_t sh_empty_elements(hid_t dataset, hid_t type, hid_t memory, hid_t file)
{
	int needed = needs_emptying(type);
	if (needed <= 0)
		return needed;
	void *zeros = zeros_for(memory == H5S_ALL ? H5Dget_space(dataset) : H5Scopy(memory), type);
	herr_t status = zeros ? H5Dwrite(dataset, type, memory, file, H5P_DEFAULT, zeros) : -1;
	free(zeros);
	return status;
}

#endif
