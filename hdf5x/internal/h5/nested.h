// Before 1.14.4, libhdf5 loses strings and sequences that lie deep inside a type.
// These calls work around that. With later versions they do nothing.
#ifndef SAFEHANDLE_NESTED_H
#define SAFEHANDLE_NESTED_H

#include "shim.h"

// sh_mend_arrays replaces the conversion of arrays of compounds.
herr_t sh_mend_arrays(void);

// These empty what a write is about to replace, if its type needs that.
herr_t sh_empty_attr(hid_t attr, hid_t type);
herr_t sh_empty_elements(hid_t dataset, hid_t type, hid_t memory, hid_t file);

#endif
