// What cgo cannot say in Go: callbacks, and calls that differ by version.
#ifndef SAFEHANDLE_SHIM_H
#define SAFEHANDLE_SHIM_H

#include <stdbool.h>
#include <stdlib.h>
#include <hdf5.h>

// Identifiers that live as long as the process. sh_start makes them.
typedef struct {
	hid_t file_create, file_access, swmr_access;
	hid_t group_create[4]; // by the orders that it tracks
	hid_t group_access, dataset_create;
	hid_t link_create, link_access, attr_create;
	hid_t type_create[2]; // by whether it tracks the order of attributes
	hid_t scalar;
	hid_t integers[2][4]; // by sign, then by the log of the size
	hid_t float32, float64, text;
} sh_constants_t;
extern sh_constants_t sh_constants;

// Set when an access list above has refused an external link.
extern int sh_refused_external;

herr_t sh_start(void);
void sh_silence(void);

// The innermost entry of the error stack.
typedef struct {
	char text[4096];
	hid_t major, minor;
	int saved;
} sh_error_t;
extern sh_error_t sh_error;

// Copies the stack into sh_error, unless that holds an error already. C code
// calls it before cleaning up, because every call clears the stack.
void sh_save_error(void);

int sh_has_tag(hid_t opaque, const char *wanted);

// Closes id after a failure, whose cause it keeps, and returns -1.
int sh_close_quietly(hid_t id);

// Names. Each follows a byte for its kind and eight for its place in the order
// of creation, and ends with a NUL.
typedef struct {
	bool by_creation; // in: if not, every place is zero
	char *data;
	size_t len, cap;
} sh_names_t;
herr_t sh_attr_names(hid_t object, sh_names_t *names);
herr_t sh_link_names(hid_t at, const char *path, sh_names_t *names);

typedef struct {
	unsigned long file;
	unsigned char token[16];
	unsigned links;
	H5O_type_t type;
} sh_object_t;
herr_t sh_object_info(hid_t at, const char *path, sh_object_t *info);
int sh_header_version(hid_t object);
int sh_header_flags(hid_t object);

htri_t sh_shallow_tree(hid_t at, const char *path, int depth);
int sh_link_info(hid_t group, const char *name, size_t *value_size);
int sh_extent(hid_t space, hsize_t *dims, int *null);
int64_t sh_cached_bytes(hid_t file, size_t each_dataset);
herr_t sh_flush_datasets(hid_t file);
hid_t sh_decode_type(const void *encoded, size_t size);
herr_t sh_reclaim(hid_t type, hid_t space, void *buf);

#endif
