// Filters that are written in Go, in place of libhdf5's plugins.
#ifndef SAFEHANDLE_FILTER_H
#define SAFEHANDLE_FILTER_H

#include "shim.h"

enum { SH_MOST_PARAMS = 32 };

herr_t sh_register_filter(H5Z_filter_t id);

#endif
