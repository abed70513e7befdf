#include <string.h>

#include "create.h"

// sh_track sets the orders that a creation list tracks. netCDF and h5py expect an index too.
herr_t sh_track(hid_t list, int orders)
{
	const unsigned indexed = H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED;
	if (orders & SH_LINK_ORDER && H5Pset_link_creation_order(list, indexed) < 0)
		return -1;
	return orders & SH_ATTR_ORDER ? H5Pset_attr_creation_order(list, indexed) : 0;
}

static int tracking_of(hid_t object)
{
	if (H5Iget_type(object) != H5I_GROUP) {
		int flags = sh_header_flags(object);
		return flags < 0 ? -1 : flags & H5O_HDR_ATTR_CRT_ORDER_TRACKED ? SH_ATTR_ORDER : 0;
	}
	unsigned links, attrs;
	hid_t list = H5Gget_create_plist(object);
	if (list < 0)
		return -1;
	if (H5Pget_link_creation_order(list, &links) < 0 || H5Pget_attr_creation_order(list, &attrs) < 0)
		return sh_close_quietly(list);
	return H5Pclose(list) < 0 ? -1 : (links ? SH_LINK_ORDER : 0) | (attrs ? SH_ATTR_ORDER : 0);
}

int sh_tracking(hid_t at, const char *path)
{
	if (strcmp(path, ".") == 0 && H5Iget_type(at) != H5I_FILE)
		return tracking_of(at);
	hid_t object = H5Oopen(at, path, sh_constants.link_access);
	if (object < 0)
		return -1;
	int orders = tracking_of(object);
	if (orders < 0)
		return sh_close_quietly(object);
	return H5Oclose(object) < 0 ? -1 : orders;
}

herr_t sh_add_external(hid_t list, const char *name, int64_t offset, int64_t size)
{
	return H5Pset_external(list, name, offset, size == INT64_MAX ? H5F_UNLIMITED : (hsize_t)size);
}
