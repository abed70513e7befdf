#include "dataset.h"
#include "_cgo_export.h"

// sh_addressing returns whether addresses and lengths take 8 bytes in the object's file.
int sh_addressing(hid_t object, hsize_t *base)
{
	hid_t file = H5Iget_file_id(object);
	if (file < 0)
		return -1;
	size_t address, length;
	hid_t list = H5Fget_create_plist(file);
	int ok = list >= 0 && H5Pget_sizes(list, &address, &length) >= 0 && H5Pget_userblock(list, base) >= 0;
	if (!ok)
		sh_save_error();
	if (list >= 0 && H5Pclose(list) < 0)
		ok = 0;
	return H5Fclose(file) < 0 || !ok ? -1 : address == 8 && length == 8;
}

// sh_slab returns the rank of a hyperslab that is regular, or else 0.
int sh_slab(hid_t space, hsize_t (*vectors)[H5S_MAX_RANK])
{
	htri_t regular = H5Sis_regular_hyperslab(space);
	if (regular <= 0)
		return regular;
	if (H5Sget_regular_hyperslab(space, vectors[0], vectors[1], vectors[2], vectors[3]) < 0)
		return -1;
	return H5Sget_simple_extent_ndims(space);
}

herr_t sh_external(hid_t list, unsigned n, size_t room, char *name, hsize_t *offset_and_size)
{
	// The offset's type differs by version, but is 64 bits wide in all.
	return H5Pget_external(list, n, room, name, (void *)&offset_and_size[0], &offset_and_size[1]);
}

int64_t sh_storage_size(hid_t dataset)
{
	// Zero is both an answer and the sign of failure.
	hsize_t size = H5Dget_storage_size(dataset);
	return size == 0 && H5Eget_num(H5E_DEFAULT) != 0 ? -1 : (int64_t)size;
}

static herr_t innermost_part(unsigned n, const H5E_error2_t *entry, void *part)
{
	if (n == 0)
		*(hid_t *)part = entry->maj_num;
	return 0;
}

// A chunk that was never written is a failure, though only of the dataset's own
// code. H5Dget_chunk_info_by_coord would say so plainly, but it searches the whole
// index each time.
static int64_t unwritten_or_failed(void)
{
	hid_t part = H5E_DATASET_g;
	H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, innermost_part, &part);
	return part == H5E_DATASET_g ? 0 : -1;
}

int64_t sh_read_chunk(hid_t dataset, const hsize_t *origin, void *buf, size_t room, uint32_t *skipped)
{
	hsize_t size = 0; // with no filter, every chunk has one
	if (H5Dget_chunk_storage_size(dataset, origin, &size) < 0)
		return unwritten_or_failed();
	if (size == 0)
		return 0;
	if (size > room)
		return size > INT64_MAX ? INT64_MAX : (int64_t)size;
#if H5_VERSION_GE(2, 0, 0)
	herr_t status = H5Dread_chunk2(dataset, H5P_DEFAULT, origin, skipped, buf, &room);
#else
	herr_t status = H5Dread_chunk(dataset, H5P_DEFAULT, origin, skipped, buf);
#endif
	return status < 0 ? unwritten_or_failed() : (int64_t)size;
}

