#include "dataset.h"
#include "_cgo_export.h"

int sh_may_change(hid_t object)
{
	hid_t file = H5Iget_file_id(object);
	if (file < 0)
		return -1;
	unsigned intent;
	herr_t status = H5Fget_intent(file, &intent);
	return H5Fclose(file) < 0 || status < 0 ? -1 : intent != H5F_ACC_RDONLY;
}

int64_t sh_storage_size(hid_t dataset)
{
	// Zero is both an answer and the sign of failure.
	hsize_t size = H5Dget_storage_size(dataset);
	return size == 0 && H5Eget_num(H5E_DEFAULT) != 0 ? -1 : (int64_t)size;
}

int64_t sh_read_chunk(hid_t dataset, const hsize_t *origin, void *buf, size_t room, uint32_t *skipped)
{
	// A chunk that was never written is a failure like any other here. The
	// caller's H5Dread tells them apart. H5Dget_chunk_info_by_coord would too,
	// but it searches the whole index each time.
	hsize_t size = 0;
	if (H5Dget_chunk_storage_size(dataset, origin, &size) < 0 || size == 0)
		return 0;
	if (size > room)
		return size > INT64_MAX ? INT64_MAX : (int64_t)size;
#if H5_VERSION_GE(2, 0, 0)
	herr_t status = H5Dread_chunk2(dataset, H5P_DEFAULT, origin, skipped, buf, &room);
#else
	herr_t status = H5Dread_chunk(dataset, H5P_DEFAULT, origin, skipped, buf);
#endif
	return status < 0 ? -1 : (int64_t)size;
}

// lzf only decodes. The filter is optional, so libhdf5 stores a chunk as it is
// when encoding fails.
static size_t lzf(unsigned flags, size_t count, const unsigned params[], size_t n, size_t *room, void **buf)
{
	if (!(flags & H5Z_FLAG_REVERSE))
		return 0;
	// libhdf5 would read past the end of a chunk that came out short.
	size_t size = shSizeLZF(*buf, n), least = count > 2 ? params[2] : 1;
	void *out = size < least ? NULL : H5allocate_memory(size, 0);
	if (!out || !shDecodeLZF(out, size, *buf, n)) {
		H5free_memory(out);
		return 0;
	}
	H5free_memory(*buf);
	*buf = out;
	return *room = size;
}

herr_t sh_register_lzf(void)
{
	static const H5Z_class2_t filter = {H5Z_CLASS_T_VERS, 32000, 1, 1, "lzf", NULL, NULL, lzf};
	return H5Zfilter_avail(filter.id) > 0 ? 0 : H5Zregister(&filter);
}

sh_arena_t sh_arena;

static struct block {
	struct block *older;
	size_t left;
	char data[];
} *newest;

static void *arena_alloc(size_t size, void *unused)
{
	if (size > sh_arena.limit - sh_arena.used) {
		sh_arena.over = 1;
		return NULL;
	}
	size_t aligned = (size + 7) & ~(size_t)7;
	if (!newest || newest->left < aligned) {
		size_t room = aligned > 8 << 10 ? aligned : 64 << 10;
		struct block *b = malloc(sizeof *b + room);
		if (!b)
			return NULL;
		b->older = newest;
		b->left = room;
		newest = b;
	}
	sh_arena.used += size;
	newest->left -= aligned;
	return newest->data + newest->left;
}

static void arena_keep(void *p, void *unused) {}

herr_t sh_use_arena(hid_t transfer)
{
	return H5Pset_vlen_mem_manager(transfer, arena_alloc, NULL, arena_keep, NULL);
}

void sh_free_arena(void)
{
	while (newest) {
		struct block *b = newest;
		newest = b->older;
		free(b);
	}
}
