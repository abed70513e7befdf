#include <stdio.h>
#include <string.h>

#include "create.h"
#include "driver.h"
#include "nested.h"
#include "reference.h"
#include "shim.h"

#if !H5_VERSION_GE(1, 12, 0)
#define H5O_native_info_t H5O_info_t
#define H5Oget_native_info H5Oget_info2
#define H5O_NATIVE_INFO_HDR H5O_INFO_HDR
#endif

sh_constants_t sh_constants;
sh_error_t sh_error;
int sh_refused_external;

static herr_t refuse_external(const char *parent_file, const char *parent_group, const char *file,
	const char *object, unsigned *flags, hid_t fapl, void *data)
{
	sh_refused_external = 1;
	return -1;
}

static herr_t set_format(hid_t fapl)
{
	// The format of 1.8 has attributes over 64 KiB, and an index for them.
	return H5Pset_libver_bounds(fapl, H5F_LIBVER_V18, H5F_LIBVER_LATEST);
}

// Without time stamps, the same calls write the same bytes.
static herr_t no_times(hid_t list) { return H5Pset_obj_track_times(list, 0); }
static herr_t no_external(hid_t list) { return H5Pset_elink_cb(list, refuse_external, NULL); }
static herr_t utf8_names(hid_t list) { return H5Pset_char_encoding(list, H5T_CSET_UTF8); }
static herr_t our_driver(hid_t list) { return set_format(list) < 0 ? -1 : sh_use_driver(list); }

static herr_t for_swmr(hid_t list)
{
	return sh_use_driver(list) < 0 ? -1 : H5Pset_libver_bounds(list, H5F_LIBVER_V110, H5F_LIBVER_LATEST);
}

// make_list keeps what an earlier, failed attempt has made.
static int make_list(hid_t *list, hid_t class, herr_t (*set)(hid_t))
{
	if (*list <= 0)
		*list = H5Pcreate(class);
	return *list > 0 && set(*list) >= 0;
}

static int make_constants(sh_constants_t *c)
{
	const hid_t integers[2][4] = {
		{H5T_STD_U8LE, H5T_STD_U16LE, H5T_STD_U32LE, H5T_STD_U64LE},
		{H5T_STD_I8LE, H5T_STD_I16LE, H5T_STD_I32LE, H5T_STD_I64LE},
	};
	memcpy(c->integers, integers, sizeof integers);
	c->float32 = H5T_IEEE_F32LE;
	c->float64 = H5T_IEEE_F64LE;
	if (c->text <= 0)
		c->text = H5Tcopy(H5T_C_S1);
	if (H5Tset_size(c->text, H5T_VARIABLE) < 0 || H5Tset_cset(c->text, H5T_CSET_UTF8) < 0)
		return 0;
	for (int orders = 0; orders < 4; orders++)
		if (!make_list(&c->group_create[orders], H5P_GROUP_CREATE, no_times) || sh_track(c->group_create[orders], orders) < 0)
			return 0;
	return make_list(&c->file_create, H5P_FILE_CREATE, no_times) &&
		make_list(&c->file_access, H5P_FILE_ACCESS, our_driver) &&
		make_list(&c->swmr_access, H5P_FILE_ACCESS, for_swmr) &&
		make_list(&c->group_access, H5P_GROUP_ACCESS, no_external) &&
		make_list(&c->dataset_create, H5P_DATASET_CREATE, no_times) &&
		make_list(&c->link_create, H5P_LINK_CREATE, utf8_names) &&
		make_list(&c->link_access, H5P_LINK_ACCESS, no_external) &&
		make_list(&c->attr_create, H5P_ATTRIBUTE_CREATE, utf8_names) &&
		make_list(&c->type_create[0], H5P_DATATYPE_CREATE, no_times) &&
		make_list(&c->type_create[1], H5P_DATATYPE_CREATE, no_times) && sh_track(c->type_create[1], SH_ATTR_ORDER) >= 0 &&
		(c->scalar = H5Screate(H5S_SCALAR)) > 0;
}

void sh_silence(void)
{
	static _Thread_local int silent;
	if (!silent)
		silent = H5Eset_auto2(H5E_DEFAULT, NULL, NULL) >= 0;
}

herr_t sh_start(void)
{
	// The exit handler of 1.10 crashes on a file whose close has failed.
	H5dont_atexit();
	sh_silence();
	return make_constants(&sh_constants) && sh_mend_arrays() >= 0 ? sh_start_references() : -1;
}

static herr_t take_innermost(unsigned n, const H5E_error2_t *entry, void *data)
{
	sh_error_t *e = data;
	if (n == 0) {
		snprintf(e->text, sizeof e->text, "%s", entry->desc ? entry->desc : "");
		e->major = entry->maj_num;
		e->minor = entry->min_num;
	}
	return 0;
}

// Unlike H5Eget_current_stack, this allocates nothing, so it works when memory has run out.
void sh_save_error(void)
{
	if (sh_error.saved)
		return;
	sh_error.text[0] = sh_error.major = sh_error.minor = 0;
	sh_error.saved = 1;
	H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_innermost, &sh_error);
	H5Eclear2(H5E_DEFAULT);
}

static herr_t add_name(sh_names_t *names, int kind, int64_t place, const char *name)
{
	size_t size = strlen(name) + 1, len = names->len + 9 + size;
	if (len > names->cap) {
		char *data = realloc(names->data, 2 * len + 256);
		if (!data)
			return -1;
		names->data = data;
		names->cap = 2 * len + 256;
	}
	names->data[names->len] = kind;
	memcpy(names->data + names->len + 1, &place, 8);
	memcpy(names->data + names->len + 9, name, size);
	names->len = len;
	return 0;
}

static herr_t add_attr(hid_t object, const char *name, const H5A_info_t *info, void *list)
{
	sh_names_t *names = list;
	// Some writers give them all one number. Then the order is that of the header.
	return add_name(names, 0, names->by_creation ? (int64_t)info->corder << 32 | names->len : 0, name);
}

herr_t sh_attr_names(hid_t object, sh_names_t *names)
{
	if (names->by_creation) { // libhdf5 makes up an order where there is none
		int flags = sh_header_flags(object);
		if (flags < 0)
			return -1;
		names->by_creation = flags & H5O_HDR_ATTR_CRT_ORDER_TRACKED;
	}
	return H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, add_attr, names);
}

// The default list is faster, and safe where no link is followed.
static hid_t access_to(const char *path) { return strcmp(path, ".") ? sh_constants.link_access : H5P_DEFAULT; }

static herr_t add_link(hid_t group, const char *name, const H5L_info_t *info, void *list)
{
	sh_names_t *names = list;
	return add_name(names, info->type, names->by_creation && info->corder_valid ? info->corder : 0, name);
}

herr_t sh_link_names(hid_t at, const char *path, sh_names_t *names)
{
	return H5Literate_by_name(at, path, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, add_link, names, access_to(path));
}

int sh_link_info(hid_t group, const char *name, size_t *value_size)
{
	H5L_info_t info;
	if (H5Lget_info(group, name, &info, sh_constants.link_access) < 0)
		return -1;
	*value_size = info.type == H5L_TYPE_HARD ? 0 : info.u.val_size;
	return info.type;
}

herr_t sh_object_info(hid_t at, const char *path, sh_object_t *out)
{
	memset(out, 0, sizeof *out);
#if H5_VERSION_GE(1, 12, 0)
	H5O_info2_t info;
	if (H5Oget_info_by_name3(at, path, &info, H5O_INFO_BASIC, access_to(path)) < 0)
		return -1;
	memcpy(out->token, &info.token, sizeof out->token);
#else
	H5O_info_t info;
	if (H5Oget_info_by_name2(at, path, &info, H5O_INFO_BASIC, access_to(path)) < 0)
		return -1;
	memcpy(out->token, &info.addr, sizeof info.addr);
#endif
	out->file = info.fileno;
	out->links = info.rc;
	out->type = info.type;
	return 0;
}

int sh_header_version(hid_t object)
{
	H5O_native_info_t info;
	return H5Oget_native_info(object, &info, H5O_NATIVE_INFO_HDR) < 0 ? -1 : (int)info.hdr.version;
}

int sh_header_flags(hid_t object)
{
	H5O_native_info_t info;
	return H5Oget_native_info(object, &info, H5O_NATIVE_INFO_HDR) < 0 ? -1 : (int)info.hdr.flags;
}

int sh_close_quietly(hid_t id)
{
	sh_save_error();
	H5Idec_ref(id);
	return -1;
}

int sh_extent(hid_t space, hsize_t *dims, int *null)
{
	H5S_class_t class = H5Sget_simple_extent_type(space);
	*null = class == H5S_NULL;
	if (class == H5S_NO_CLASS)
		return -1;
	return class == H5S_SIMPLE ? H5Sget_simple_extent_dims(space, dims, NULL) : 0;
}

int64_t sh_cached_bytes(hid_t file, size_t each_dataset)
{
	size_t metadata;
	ssize_t datasets = H5Fget_obj_count(file, H5F_OBJ_DATASET);
	if (datasets < 0 || H5Fget_mdc_size(file, NULL, NULL, &metadata, NULL) < 0)
		return -1;
	return 2 * metadata + datasets * each_dataset;
}

herr_t sh_flush_datasets(hid_t file)
{
	ssize_t n = H5Fget_obj_count(file, H5F_OBJ_DATASET);
	if (n <= 0)
		return n;
	hid_t *ids = malloc(n * sizeof *ids);
	n = ids ? H5Fget_obj_ids(file, H5F_OBJ_DATASET, n, ids) : -1;
	while (n > 0)
		if (H5Dflush(ids[--n]) < 0)
			n = -1;
	free(ids);
	return n;
}

hid_t sh_decode_type(const void *encoded, size_t size)
{
#if H5_VERSION_GE(2, 0, 0)
	return H5Tdecode2(encoded, size);
#else
	return H5Tdecode(encoded);
#endif
}

herr_t sh_reclaim(hid_t type, hid_t space, void *buf)
{
#if H5_VERSION_GE(1, 12, 0)
	return H5Treclaim(type, space, H5P_DEFAULT, buf);
#else
	return H5Dvlen_reclaim(type, space, H5P_DEFAULT, buf);
#endif
}
