// pkg-config: hdf5
// Each function takes its type, shape and storage from the dataset "data" of
// the file "input".
#include <hdf5.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

#define OK(call) CHECK((call) >= 0)

static hid_t file, data, type, space, storage;
static void *values;

static void open_as(unsigned access) {
	OK(file = H5Fopen("input", access, H5P_DEFAULT));
	OK(data = H5Dopen2(file, "data", H5P_DEFAULT));
	OK(type = H5Dget_type(data));
	OK(space = H5Dget_space(data));
	OK(storage = H5Dget_create_plist(data));
	CHECK(values = calloc(H5Sget_simple_extent_npoints(space), H5Tget_size(type)));
}

static void open_input(void) { open_as(H5F_ACC_RDONLY); }

static void read_input(void) { OK(H5Dread(data, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values)); }

static void reclaim(void) { OK(H5Dvlen_reclaim(type, space, H5P_DEFAULT, values)); }

static void close_input(void) {
	free(values);
	OK(H5Pclose(storage));
	OK(H5Sclose(space));
	OK(H5Tclose(type));
	OK(H5Dclose(data));
	OK(H5Fclose(file));
}

BENCH(write_all) {
	open_input();
	read_input();
	while (bench_loop()) {
		hid_t out, copy;
		OK(out = H5Fcreate("out.h5", H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT));
		OK(copy = H5Dcreate2(out, "data", type, space, H5P_DEFAULT, storage, H5P_DEFAULT));
		OK(H5Dwrite(copy, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
		OK(H5Dclose(copy));
		OK(H5Fclose(out));
		bench_pause();
		OK(unlink("out.h5"));
		bench_resume();
	}
	reclaim();
	close_input();
}

BENCH(read_all) {
	long has_strings = arg_long(0);
	open_input();
	while (bench_loop()) {
		read_input();
		if (has_strings)
			reclaim();
	}
	close_input();
}

BENCH(read_doubles) {
	open_input();
	CHECK(values = realloc(values, H5Sget_simple_extent_npoints(space) * sizeof(double)));
	while (bench_loop())
		OK(H5Dread(data, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
	close_input();
}

BENCH(read_blocks) {
	open_input();
	hsize_t count = arg_long(0), total = H5Sget_simple_extent_npoints(space);
	hid_t block = H5Screate_simple(1, &count, NULL);
	while (bench_loop())
		for (hsize_t at = 0; at < total; at += count) {
			OK(H5Sselect_hyperslab(space, H5S_SELECT_SET, &at, NULL, &count, NULL));
			OK(H5Dread(data, type, block, space, H5P_DEFAULT, values));
		}
	OK(H5Sclose(block));
	close_input();
}

// write_small makes a file of many datasets, named d0, d1 and so on.
BENCH(write_small) {
	long count = arg_long(0);
	float small[100] = {1};
	char name[32];
	OK(space = H5Screate_simple(1, (hsize_t[]){100}, NULL));
	while (bench_loop()) {
		OK(file = H5Fcreate("out.h5", H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT));
		for (long i = 0; i < count; i++) {
			snprintf(name, sizeof name, "d%ld", i);
			OK(data = H5Dcreate2(file, name, H5T_NATIVE_FLOAT, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
			OK(H5Dwrite(data, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, small));
			OK(H5Dclose(data));
		}
		OK(H5Fclose(file));
		bench_pause();
		OK(unlink("out.h5"));
		bench_resume();
	}
	OK(H5Sclose(space));
}

BENCH(read_small) {
	long count = arg_long(0);
	char name[32];
	OK(file = H5Fopen("input", H5F_ACC_RDONLY, H5P_DEFAULT));
	while (bench_loop())
		for (long i = 0; i < count; i++) {
			snprintf(name, sizeof name, "d%ld", i);
			OK(data = H5Dopen2(file, name, H5P_DEFAULT));
			OK(space = H5Dget_space(data));
			CHECK(values = malloc(H5Sget_simple_extent_npoints(space) * sizeof(float)));
			OK(H5Dread(data, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
			free(values);
			OK(H5Sclose(space));
			OK(H5Dclose(data));
		}
	OK(H5Fclose(file));
}

// windows reads or writes a window of a square dataset, and moves it diagonally.
BENCH(windows) {
	int writing = strcmp(arg_string(0), "write") == 0;
	hsize_t count[] = {arg_long(1), arg_long(2)}, stride[] = {arg_long(3), arg_long(3)}, dims[2];
	hsize_t step = arg_long(4);
	open_as(writing ? H5F_ACC_RDWR : H5F_ACC_RDONLY);
	OK(H5Sget_simple_extent_dims(space, dims, NULL));
	hid_t window = H5Screate_simple(2, count, NULL);
	for (hsize_t at = 0; bench_loop(); at += step) {
		hsize_t start[2];
		for (int d = 0; d < 2; d++)
			start[d] = at % (dims[d] - (count[d]-1)*stride[d]);
		OK(H5Sselect_hyperslab(space, H5S_SELECT_SET, start, stride, count, NULL));
		OK(writing ? H5Dwrite(data, type, window, space, H5P_DEFAULT, values) : H5Dread(data, type, window, space, H5P_DEFAULT, values));
	}
	OK(H5Sclose(window));
	close_input();
}

// append_batches copies the input to a new file, a batch of rows at a time.
BENCH(append_batches) {
	hsize_t dims[2];
	open_input();
	read_input();
	OK(H5Sget_simple_extent_dims(space, dims, NULL));
	hsize_t count[] = {arg_long(0), dims[1]}, none[] = {0, dims[1]}, most[] = {H5S_UNLIMITED, dims[1]};
	size_t row = dims[1] * H5Tget_size(type);
	hid_t batch = H5Screate_simple(2, count, NULL), empty = H5Screate_simple(2, none, most);
	while (bench_loop()) {
		hid_t out, copy, grown;
		OK(out = H5Fcreate("out.h5", H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT));
		OK(copy = H5Dcreate2(out, "data", type, empty, H5P_DEFAULT, storage, H5P_DEFAULT));
		for (hsize_t at = 0; at < dims[0]; at += count[0]) {
			OK(H5Dset_extent(copy, (hsize_t[]){at + count[0], dims[1]}));
			OK(grown = H5Dget_space(copy));
			OK(H5Sselect_hyperslab(grown, H5S_SELECT_SET, (hsize_t[]){at, 0}, NULL, count, NULL));
			OK(H5Dwrite(copy, type, batch, grown, H5P_DEFAULT, (char *)values + at*row));
			OK(H5Sclose(grown));
		}
		OK(H5Dclose(copy));
		OK(H5Fclose(out));
		bench_pause();
		OK(unlink("out.h5"));
		bench_resume();
	}
	OK(H5Sclose(batch));
	OK(H5Sclose(empty));
	close_input();
}
