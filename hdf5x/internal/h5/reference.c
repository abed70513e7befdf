#include <string.h>

#include "reference.h"

#if H5_VERSION_GE(1, 12, 0)

herr_t sh_create_reference(hid_t object, hid_t space, const char *attr, char *ref)
{
	H5R_ref_t made = {0};
	herr_t status;
	if (space > 0)
		status = H5Rcreate_region(object, ".", space, H5P_DEFAULT, &made);
	else if (*attr)
		status = H5Rcreate_attr(object, ".", attr, H5P_DEFAULT, &made);
	else
		status = H5Rcreate_object(object, ".", H5P_DEFAULT, &made);
	if (status >= 0)
		memcpy(ref, &made, sizeof made);
	return status;
}

herr_t sh_destroy_reference(char *ref)
{
	H5R_ref_t made;
	memcpy(&made, ref, sizeof made);
	return H5Rdestroy(&made);
}

#else

herr_t sh_create_reference(hid_t object, hid_t space, const char *attr, char *ref) { return -1; }
herr_t sh_destroy_reference(char *ref) { return -1; }

#endif
