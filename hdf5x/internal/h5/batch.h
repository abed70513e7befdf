// A batch is several calls in one crossing from Go, which costs as much as a
// short call does. Its steps are numbered from 1, as the Go side lists them.
#ifndef SAFEHANDLE_BATCH_H
#define SAFEHANDLE_BATCH_H

#include "shim.h"

typedef struct {
	int fault;  // in: the step that must fail, or 0
	int failed; // out: the first step that failed, or 0
	int result; // out: here, since a returned value costs cgo two more calls
} batch_t;

typedef struct {
	hid_t id, type, space; // negative unless open
	int rank, null, named;
	hsize_t dims[H5S_MAX_RANK];
	size_t encoded_size; // the room for the type, which grows if that was too little
	unsigned char encoded[128];
} attr_t;

void attr_open(batch_t *b, hid_t object, const char *name, attr_t *a);
void attr_close(batch_t *b, hid_t id, hid_t type, hid_t space);
void attr_put(batch_t *b, hid_t object, const char *name, hid_t type, hid_t space, hid_t creation, const char *data);

typedef struct {
	hid_t dataset, type, list;
	int write;
	int rank; // of the slab to move, or zero for every element
} transfer_t;

enum { TRANSFER_REFUSED, TRANSFER_OUTSIDE, TRANSFER_BEGUN };

void dataset_shape(batch_t *b, hid_t dataset, hsize_t *dims);
void dataset_transfer(batch_t *b, const transfer_t *t, hsize_t (*start_stride_count)[H5S_MAX_RANK], char *buf);

#endif
