#include "filter.h"
#include "_cgo_export.h"

// complete adds the parameters that depend on a new dataset's type and chunks.
static herr_t complete(H5Z_filter_t id, hid_t list, hid_t type)
{
	unsigned flags, params[SH_MOST_PARAMS];
	size_t count = SH_MOST_PARAMS, element = H5Tget_size(type), number = element, chunk = element;
	hsize_t dims[H5S_MAX_RANK];
	int rank = H5Pget_chunk(list, H5S_MAX_RANK, dims);
	if (rank < 0 || H5Pget_filter_by_id2(list, id, &flags, &count, params, 0, NULL, NULL) < 0 || count > SH_MOST_PARAMS)
		return -1;
	for (int d = 0; d < rank; d++)
		chunk *= dims[d];
	if (H5Tget_class(type) == H5T_ARRAY) {
		hid_t base = H5Tget_super(type);
		number = H5Tget_size(base);
		if (H5Tclose(base) < 0)
			return -1;
	}
	count = shCompleteFilter(id, params, count, element, number, chunk);
	return H5Pmodify_filter(list, id, flags, count, params);
}

static size_t run(H5Z_filter_t id, unsigned flags, size_t count, const unsigned params[], size_t n, size_t *room, void **buf)
{
	void *out = shRunFilter(id, (unsigned *)params, count, flags & H5Z_FLAG_REVERSE, *buf, &n);
	if (!out)
		return 0;
	H5free_memory(*buf);
	*buf = out;
	return *room = n;
}

// libhdf5 does not tell a callback which filter it is for.
#define FILTER(name, id) \
	static herr_t complete_##name(hid_t list, hid_t type, hid_t space) { return complete(id, list, type); } \
	static size_t run_##name(unsigned flags, size_t count, const unsigned params[], size_t n, size_t *room, void **buf) \
	{ return run(id, flags, count, params, n, room, buf); } \
	static const H5Z_class2_t name = {H5Z_CLASS_T_VERS, id, 1, 1, #name, NULL, complete_##name, run_##name};

FILTER(lzf, 32000)
FILTER(blosc, 32001)
FILTER(lz4, 32004)
FILTER(bitshuffle, 32008)
FILTER(zstd, 32015)

herr_t sh_register_filter(H5Z_filter_t id)
{
	static const H5Z_class2_t *const filters[] = {&lzf, &blosc, &lz4, &bitshuffle, &zstd};
	for (size_t i = 0; i < sizeof filters / sizeof *filters; i++)
		if (filters[i]->id == id)
			return H5Zregister(filters[i]);
	return -1;
}
