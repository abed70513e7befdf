// pkg-config: hdf5
//
// The least that C can do: types and spaces are made once, a write does not
// look for an old attribute, and a read trusts the file's type and shape
// unless it is called checked.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <hdf5.h>

#include "bench.h"

struct reading {
	int id;
	double value;
	float at[3];
};

struct kind {
	hid_t type, space;
	H5T_class_t class;
	hssize_t count;
	union {
		double numbers[1000];
		char *text;
		struct reading reading;
	} value;
};

static void make_kind(struct kind *k, const char *name)
{
	unsigned long length;
	*k = (struct kind){.type = H5T_NATIVE_DOUBLE, .space = H5Screate(H5S_SCALAR)};
	if (sscanf(name, "array%lu", &length) == 1) {
		k->space = H5Screate_simple(1, (hsize_t[]){length}, NULL);
	} else if (strcmp(name, "string") == 0) {
		k->type = H5Tcopy(H5T_C_S1);
		CHECK(H5Tset_size(k->type, H5T_VARIABLE) >= 0 && H5Tset_cset(k->type, H5T_CSET_UTF8) >= 0);
		k->value.text = "a unit of measure";
	} else if (strcmp(name, "struct") == 0) {
		k->type = H5Tcreate(H5T_COMPOUND, sizeof(struct reading));
		CHECK(H5Tinsert(k->type, "ID", HOFFSET(struct reading, id), H5T_NATIVE_INT) >= 0);
		CHECK(H5Tinsert(k->type, "Value", HOFFSET(struct reading, value), H5T_NATIVE_DOUBLE) >= 0);
		CHECK(H5Tinsert(k->type, "At", HOFFSET(struct reading, at), H5Tarray_create2(H5T_NATIVE_FLOAT, 1, (hsize_t[]){3})) >= 0);
	}
	k->class = H5Tget_class(k->type);
	k->count = H5Sget_simple_extent_npoints(k->space);
}

// The format of 1.8, as hdf5x writes. The default is far slower with many attributes.
static hid_t format(void)
{
	hid_t access = H5Pcreate(H5P_FILE_ACCESS);
	CHECK(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_LATEST) >= 0);
	return access;
}

static hid_t open_input(void)
{
	hid_t file = H5Fopen("input", H5F_ACC_RDONLY, H5P_DEFAULT);
	CHECK(file >= 0);
	return file;
}

typedef char name_t[24];

static name_t *numbered(char prefix, long n)
{
	name_t *names = calloc(n, sizeof *names);
	CHECK(names != NULL);
	for (long i = 0; i < n; i++)
		sprintf(names[i], "%c%ld", prefix, i);
	return names;
}

static void set_attr(hid_t object, const char *name, struct kind *k)
{
	hid_t attr = H5Acreate2(object, name, k->type, k->space, H5P_DEFAULT, H5P_DEFAULT);
	CHECK(H5Awrite(attr, k->type, &k->value) >= 0 && H5Aclose(attr) >= 0);
}

BENCH(set_attrs)
{
	struct kind k;
	make_kind(&k, arg_string(0));
	long per_group = arg_long(1);
	name_t *attrs = numbered('a', per_group), name;
	hid_t file = H5Fcreate("out.h5", H5F_ACC_EXCL, H5P_DEFAULT, format()), group = -1;
	for (long i = 0; bench_loop(); i++) {
		if (i % per_group == 0) {
			CHECK(group < 0 || H5Gclose(group) >= 0);
			sprintf(name, "g%ld", i / per_group);
			group = H5Gcreate2(file, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
		}
		set_attr(group, attrs[i % per_group], &k);
	}
	CHECK(H5Gclose(group) >= 0 && H5Fclose(file) >= 0);
	free(attrs);
}

// fits checks what hdf5x checks, without which a file could overrun the buffer.
static int fits(hid_t attr, struct kind *k)
{
	hid_t type = H5Aget_type(attr), space = H5Aget_space(attr);
	int ok = H5Tget_class(type) == k->class && H5Sget_simple_extent_npoints(space) == k->count;
	return H5Tclose(type) >= 0 && H5Sclose(space) >= 0 && ok;
}

static void time_reading(int checked)
{
	struct kind k;
	make_kind(&k, arg_string(0));
	long per_group = arg_long(1), count = arg_long(2);
	name_t *attrs = numbered('a', per_group), *groups = numbered('g', count);
	hid_t file = open_input(), group = -1;
	for (long i = 0; bench_loop(); i++) {
		if (i % per_group == 0) {
			CHECK(group < 0 || H5Gclose(group) >= 0);
			group = H5Gopen2(file, groups[i / per_group % count], H5P_DEFAULT);
		}
		hid_t attr = H5Aopen(group, attrs[i % per_group], H5P_DEFAULT);
		CHECK(!checked || fits(attr, &k));
		CHECK(H5Aread(attr, k.type, &k.value) >= 0 && H5Aclose(attr) >= 0);
		if (k.class == H5T_STRING)
			H5free_memory(k.value.text);
	}
	CHECK(H5Gclose(group) >= 0 && H5Fclose(file) >= 0);
	free(attrs);
	free(groups);
}

BENCH(read_attrs) { time_reading(0); }
BENCH(read_attrs_checked) { time_reading(1); }

BENCH(open_file)
{
	while (bench_loop())
		CHECK(H5Fclose(open_input()) >= 0);
}

BENCH(create_file)
{
	struct kind k;
	make_kind(&k, "scalar");
	hid_t access = format();
	while (bench_loop()) {
		hid_t file = H5Fcreate("out.h5", H5F_ACC_EXCL, H5P_DEFAULT, access);
		set_attr(file, "a", &k);
		CHECK(H5Fclose(file) >= 0 && unlink("out.h5") == 0);
	}
}

BENCH(create_in_memory)
{
	struct kind k;
	make_kind(&k, "scalar");
	hid_t access = format();
	CHECK(H5Pset_fapl_core(access, 64 << 10, 0) >= 0);
	while (bench_loop()) {
		hid_t file = H5Fcreate("out.h5", H5F_ACC_EXCL, H5P_DEFAULT, access);
		set_attr(file, "a", &k);
		CHECK(H5Fflush(file, H5F_SCOPE_LOCAL) >= 0);
		ssize_t size = H5Fget_file_image(file, NULL, 0);
		void *image = malloc(size);
		CHECK(H5Fget_file_image(file, image, size) == size && H5Fclose(file) >= 0);
		free(image);
	}
}

static herr_t count_link(hid_t group, const char *name, const H5L_info_t *info, void *count)
{
	++*(long *)count;
	return 0;
}

static herr_t count_attr(hid_t object, const char *name, const H5A_info_t *info, void *count)
{
	++*(long *)count;
	return 0;
}

static herr_t count_value(hid_t object, const char *name, const H5A_info_t *info, void *count)
{
	double value;
	hid_t attr = H5Aopen(object, name, H5P_DEFAULT);
	++*(long *)count;
	return H5Aread(attr, H5T_NATIVE_DOUBLE, &value) < 0 ? -1 : H5Aclose(attr);
}

// A walk hands its caller each object, open.
static herr_t count_object(hid_t group, const char *name, const H5L_info_t *info, void *count)
{
	++*(long *)count;
	return H5Oclose(H5Oopen(group, name, H5P_DEFAULT));
}

static herr_t links(hid_t tree, long *n) { return H5Literate(tree, H5_INDEX_NAME, H5_ITER_INC, NULL, count_link, n); }
static herr_t attrs(hid_t tree, long *n) { return H5Aiterate2(tree, H5_INDEX_NAME, H5_ITER_INC, NULL, count_attr, n); }
static herr_t values(hid_t tree, long *n) { return H5Aiterate2(tree, H5_INDEX_NAME, H5_ITER_INC, NULL, count_value, n); }
static herr_t objects(hid_t tree, long *n) { return H5Lvisit(tree, H5_INDEX_NAME, H5_ITER_INC, count_object, n); }

static void time_listing(herr_t (*list)(hid_t, long *))
{
	long want = arg_long(0);
	hid_t file = open_input(), tree = H5Gopen2(file, "tree", H5P_DEFAULT);
	while (bench_loop()) {
		long count = 0;
		CHECK(list(tree, &count) >= 0 && count == want);
	}
	CHECK(H5Gclose(tree) >= 0 && H5Fclose(file) >= 0);
}

BENCH(list_groups) { time_listing(links); }
BENCH(list_attrs) { time_listing(attrs); }
BENCH(read_all_attrs) { time_listing(values); }
BENCH(walk) { time_listing(objects); }

BENCH(first_list)
{
	while (bench_loop()) {
		long count = 0;
		hid_t file = open_input(), tree = H5Gopen2(file, "tree", H5P_DEFAULT);
		CHECK(links(tree, &count) >= 0 && count == arg_long(0) && H5Gclose(tree) >= 0 && H5Fclose(file) >= 0);
	}
}

static void replace(hid_t file, hid_t tree)
{
	hid_t attr = H5Aopen(tree, "g7", H5P_DEFAULT);
	CHECK(H5Awrite(attr, H5T_NATIVE_DOUBLE, &(double){2.5}) >= 0 && H5Aclose(attr) >= 0);
}

static void copy(hid_t file, hid_t tree)
{
	CHECK(H5Ocopy(tree, ".", file, "copy", H5P_DEFAULT, H5P_DEFAULT) >= 0);
	bench_pause();
	CHECK(H5Ldelete(file, "copy", H5P_DEFAULT) >= 0);
	bench_resume();
}

static void delete(hid_t file, hid_t tree)
{
	bench_pause();
	CHECK(H5Ocopy(tree, ".", file, "copy", H5P_DEFAULT, H5P_DEFAULT) >= 0);
	bench_resume();
	CHECK(H5Ldelete(file, "copy", H5P_DEFAULT) >= 0);
}

static void move(hid_t file, hid_t tree)
{
	CHECK(H5Lmove(file, "tree", file, "shelf/tree", H5P_DEFAULT, H5P_DEFAULT) >= 0);
	CHECK(H5Lmove(file, "shelf/tree", file, "tree", H5P_DEFAULT, H5P_DEFAULT) >= 0);
}

static void time_editing(void (*edit)(hid_t file, hid_t tree))
{
	hid_t file = H5Fopen("input", H5F_ACC_RDWR, format()), tree = H5Gopen2(file, "tree", H5P_DEFAULT);
	CHECK(H5Gclose(H5Gcreate2(file, "shelf", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT)) >= 0);
	while (bench_loop())
		edit(file, tree);
	CHECK(H5Gclose(tree) >= 0 && H5Fclose(file) >= 0);
}

BENCH(replace_attr) { time_editing(replace); }
BENCH(copy_tree) { time_editing(copy); }
BENCH(delete_tree) { time_editing(delete); }
BENCH(move_tree) { time_editing(move); }
