// A quick look at the shape of a tree.
#include <string.h>

#include "shim.h"

typedef struct {
	int depth;
	uint64_t *addresses;
	size_t len, cap;
} visit_t;

// A positive result ends the visit.
static herr_t note_link(hid_t group, const char *path, const H5L_info_t *info, void *data)
{
	visit_t *v = data;
	int depth = 1;
	for (; (path = strchr(path, '/')); path++)
		depth++;
	if (depth >= v->depth)
		return 1;
	if (info->type != H5L_TYPE_HARD)
		return 0;
	if (v->len == v->cap) {
		uint64_t *more = realloc(v->addresses, (v->cap = 2 * v->cap + 64) * sizeof *more);
		if (!more)
			return -1;
		v->addresses = more;
	}
	memcpy(&v->addresses[v->len++], &info->u, sizeof *v->addresses); // a native token starts with the address
	return 0;
}

static int compare(const void *a, const void *b) { return memcmp(a, b, sizeof(uint64_t)); }

htri_t sh_shallow_tree(hid_t at, const char *path, int depth)
{
	visit_t v = {depth};
	herr_t status = H5Lvisit_by_name(at, path, H5_INDEX_NAME, H5_ITER_NATIVE, note_link, &v, sh_constants.link_access);
	if (status == 0 && v.len > 1)
		qsort(v.addresses, v.len, sizeof *v.addresses, compare);
	for (size_t i = 1; status == 0 && i < v.len; i++)
		status = v.addresses[i] == v.addresses[i - 1];
	free(v.addresses);
	return status < 0 ? -1 : status == 0;
}
