// The C side of datasets: callbacks, and calls that differ by version.
#ifndef SAFEHANDLE_DATASET_H
#define SAFEHANDLE_DATASET_H

#include "shim.h"

#if H5_VERSION_GE(2, 0, 0)
enum { SH_CHUNK_CACHE = 8 << 20 };
#else
enum { SH_CHUNK_CACHE = 1 << 20 };
#endif

int sh_may_change(hid_t object);
int64_t sh_storage_size(hid_t dataset);
int64_t sh_read_chunk(hid_t dataset, const hsize_t *origin, void *buf, size_t room, uint32_t *skipped);
herr_t sh_register_lzf(void);

// The arena holds the strings and sequences of one read.
typedef struct {
	size_t used, limit;
	int over; // an allocation was refused for exceeding the limit
} sh_arena_t;
extern sh_arena_t sh_arena;
herr_t sh_use_arena(hid_t transfer);
void sh_free_arena(void);

#endif
