// How new files, groups and datasets are laid out.
#ifndef SAFEHANDLE_CREATE_H
#define SAFEHANDLE_CREATE_H

#include "shim.h"

// The bits of a store.Tracking.
enum { SH_LINK_ORDER = 1, SH_ATTR_ORDER = 2 };

herr_t sh_track(hid_t list, int orders);
int sh_tracking(hid_t at, const char *path);
herr_t sh_add_external(hid_t list, const char *name, int64_t offset, int64_t size);

#endif
