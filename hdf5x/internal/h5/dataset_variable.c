// Strings and sequences: the arena that they are read into, and a conversion
// that stops short of reading them.
#include <string.h>

#include "dataset.h"

sh_budget_t sh_budget;

static struct block {
	struct block *older;
	size_t left;
	char data[];
} *newest;

static void *arena_alloc(size_t size, void *unused)
{
	if (size > sh_budget.left) {
		sh_budget.over = 1;
		return NULL;
	}
	sh_budget.left -= size;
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

int sh_has_tag(hid_t opaque, const char *wanted)
{
	char *tag = H5Tget_tag(opaque);
	int equal = tag && strcmp(tag, wanted) == 0;
	H5free_memory(tag);
	return equal;
}

// keep_stored leaves elements as they are in the file. Refusing a pair of types
// at the start passes them on to the next conversion.
static herr_t keep_stored(hid_t src, hid_t dst, H5T_cdata_t *state, size_t n, size_t stride,
	size_t old_stride, void *buf, void *old, hid_t transfer)
{
	if (state->command != H5T_CONV_INIT)
		return 0;
	state->need_bkg = H5T_BKG_NO;
	return sh_has_tag(dst, SH_STORED_TAG) && H5Tget_size(src) == H5Tget_size(dst) ? 0 : -1;
}

herr_t sh_register_conversions(void)
{
	static int registered;
	if (registered)
		return 0;
	// Only the classes of these types matter.
	hid_t opaque = H5Tcreate(H5T_OPAQUE, 1);
	hid_t from[] = {
		H5Tvlen_create(H5T_NATIVE_UCHAR),
		H5Tarray_create2(H5T_NATIVE_UCHAR, 1, (hsize_t[]){1}),
		H5Tcreate(H5T_COMPOUND, 1),
		H5Tcopy(H5T_STD_REF_OBJ),
	};
	const int n = sizeof from / sizeof *from;
	int ok = 1;
	for (int i = 0; i < n; i++)
		ok = ok && H5Tregister(H5T_PERS_SOFT, "safehandle stored", from[i], opaque, keep_stored) >= 0;
	if (!ok)
		sh_save_error();
	for (int i = 0; i < n; i++)
		H5Tclose(from[i]);
	H5Tclose(opaque);
	registered = ok;
	return ok ? 0 : -1;
}
