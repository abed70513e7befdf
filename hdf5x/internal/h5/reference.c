#include <string.h>

#include "nested.h"
#include "reference.h"

hid_t sh_drop_type(hid_t id, hid_t result)
{
	if (result < 0)
		sh_save_error();
	return id < 0 || H5Tclose(id) < 0 ? -1 : result;
}

#if H5_VERSION_GE(1, 12, 0)

herr_t sh_create_reference(hid_t object, hid_t space, const char *attr, char *ref)
{
	H5R_ref_t made = {0};
	herr_t status;
	if (space > 0)
		status = H5Rcreate_region(object, ".", space, H5P_DEFAULT, &made);
	else if (*attr)
		status = H5Rcreate_attr(object, ".", attr, H5P_DEFAULT, &made);
	else
		status = H5Rcreate_object(object, ".", H5P_DEFAULT, &made);
	if (status >= 0)
		memcpy(ref, &made, sizeof made);
	return status;
}

herr_t sh_destroy_reference(char *ref)
{
	H5R_ref_t made;
	memcpy(&made, ref, sizeof made);
	return H5Rdestroy(&made);
}

#define TAG "safehandle reference"

// libhdf5 converts a run of references in place, and one to an object fills only
// part of its slot, so the rest would be left over from its neighbours in memory.
// Converted alone, it is followed by the zeros of its own token.
static herr_t one_by_one(hid_t src, hid_t dst, H5T_cdata_t *state, size_t n, size_t stride,
	size_t old_stride, void *buf, void *old, hid_t transfer)
{
	if (state->command != H5T_CONV_CONV) {
		state->need_bkg = H5T_BKG_YES; // to free what the old reference had in the heap
		return state->command == H5T_CONV_FREE || sh_has_tag(src, TAG) ? 0 : -1;
	}
	size_t size = H5Tget_size(dst);
	if (size == 0 || size > sizeof(H5R_ref_t))
		return -1;
	for (size_t i = 0; i < n; i++) {
		H5R_ref_t ref, before = {0};
		memcpy(&ref, (char *)buf + i * (stride ? stride : sizeof ref), sizeof ref);
		if (old)
			memcpy(&before, (char *)old + i * (old_stride ? old_stride : size), size);
		if (H5Tconvert(H5T_STD_REF, dst, 1, &ref, &before, H5P_DEFAULT) < 0)
			return -1;
		memcpy((char *)buf + i * (stride ? stride : size), &ref, size);
	}
	return 0;
}

static hid_t disguise; // an H5R_ref_t, as a type that one_by_one converts

herr_t sh_start_references(void)
{
	disguise = H5Tcreate(H5T_OPAQUE, sizeof(H5R_ref_t));
	if (H5Tset_tag(disguise, TAG) < 0)
		return -1;
	return H5Tregister(H5T_PERS_SOFT, TAG, disguise, H5T_STD_REF, one_by_one);
}

// disguised returns a new type, in which each reference is the disguise.
static hid_t disguised(hid_t type)
{
	switch (H5Tdetect_class(type, H5T_REFERENCE) > 0 ? H5Tget_class(type) : H5T_NO_CLASS) {
	case H5T_REFERENCE:
		return H5Tcopy(H5Tget_size(type) == sizeof(H5R_ref_t) ? disguise : type);
	case H5T_ARRAY:
	case H5T_VLEN: {
		hsize_t dims[H5S_MAX_RANK];
		int rank = H5Tget_class(type) == H5T_ARRAY ? H5Tget_array_dims2(type, dims) : 0;
		hid_t old = H5Tget_super(type), base = old < 0 ? -1 : sh_drop_type(old, disguised(old));
		return base < 0 ? -1 : sh_drop_type(base, rank ? H5Tarray_create2(base, rank, dims) : H5Tvlen_create(base));
	}
	case H5T_COMPOUND: {
		hid_t made = H5Tcreate(H5T_COMPOUND, H5Tget_size(type));
		for (int i = 0, n = H5Tget_nmembers(type); made >= 0 && i < n; i++) {
			char *name = H5Tget_member_name(type, i);
			hid_t old = H5Tget_member_type(type, i), member = old < 0 ? -1 : sh_drop_type(old, disguised(old));
			if (member < 0 || sh_drop_type(member, H5Tinsert(made, name, H5Tget_member_offset(type, i), member)) < 0)
				made = sh_drop_type(made, -1);
			H5free_memory(name);
		}
		return made;
	}
	default:
		return H5Tcopy(type);
	}
}

static hid_t type_to_write(hid_t type)
{
	return H5Tdetect_class(type, H5T_REFERENCE) > 0 ? disguised(type) : type;
}

#else

herr_t sh_start_references(void) { return 0; }
static hid_t type_to_write(hid_t type) { return type; }
herr_t sh_create_reference(hid_t object, hid_t space, const char *attr, char *ref) { return -1; }
herr_t sh_destroy_reference(char *ref) { return -1; }

#endif

herr_t sh_attr_write(hid_t attr, hid_t type, const void *buf)
{
	hid_t as = type_to_write(type);
	herr_t status = as < 0 || sh_empty_attr(attr, type) < 0 ? -1 : H5Awrite(attr, as, buf);
	return as == type ? status : sh_drop_type(as, status);
}

herr_t sh_dataset_write(hid_t dataset, hid_t type, hid_t memory, hid_t file, const void *buf)
{
	hid_t as = type_to_write(type);
	herr_t status = as < 0 ? -1 : sh_empty_elements(dataset, type, memory, file);
	if (status >= 0)
		status = H5Dwrite(dataset, as, memory, file, H5P_DEFAULT, buf);
	return as == type ? status : sh_drop_type(as, status);
}
