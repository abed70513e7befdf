// The references of HDF5 1.12. Where libhdf5 is older, these calls fail.
#ifndef SAFEHANDLE_REFERENCE_H
#define SAFEHANDLE_REFERENCE_H

#include "shim.h"

// ref is an H5R_ref_t, which need not be aligned. It is to a region if space is
// positive, and else to an attribute unless attr is empty.
herr_t sh_create_reference(hid_t object, hid_t space, const char *attr, char *ref);
herr_t sh_destroy_reference(char *ref);

// sh_drop_type closes a type, and passes on the result of what it was needed for.
hid_t sh_drop_type(hid_t id, hid_t result);

herr_t sh_start_references(void);

// H5Awrite and H5Dwrite, which leave no stale byte in a reference, and lose nothing that is nested.
herr_t sh_attr_write(hid_t attr, hid_t type, const void *buf);
herr_t sh_dataset_write(hid_t dataset, hid_t type, hid_t memory, hid_t file, const void *buf);

#endif
