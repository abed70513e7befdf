// The C side of datasets: callbacks, and calls that differ by version.
#ifndef SAFEHANDLE_DATASET_H
#define SAFEHANDLE_DATASET_H

#include "shim.h"

#if H5_VERSION_GE(2, 0, 0)
enum { SH_CHUNK_CACHE = 8 << 20 };
#else
enum { SH_CHUNK_CACHE = 1 << 20 };
#endif

int64_t sh_storage_size(hid_t dataset);
int64_t sh_read_chunk(hid_t dataset, const hsize_t *origin, void *buf, size_t room, uint32_t *skipped);
herr_t sh_external(hid_t list, unsigned n, size_t room, char *name, hsize_t *offset_and_size);
int sh_addressing(hid_t object, hsize_t *base);
int sh_slab(hid_t space, hsize_t (*vectors)[H5S_MAX_RANK]);

// What the strings and sequences of one read may take, in bytes.
typedef struct {
	size_t left;
	int over; // it has stopped the read
} sh_budget_t;
extern sh_budget_t sh_budget;

herr_t sh_use_arena(hid_t transfer);
void sh_free_arena(void);

// The tag of the opaque type that our conversion leads to.
#define SH_STORED_TAG "safehandle:stored"
herr_t sh_register_conversions(void);

#endif
