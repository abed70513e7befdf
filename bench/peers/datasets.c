// pkg-config: hdf5
// Each function takes its type, shape and storage from the dataset "data" of
// the file "input".
#include <hdf5.h>
#include <stdlib.h>
#include <unistd.h>

#include "bench.h"

#define OK(call) CHECK((call) >= 0)

static hid_t file, data, type, space, storage;
static void *values;

static void open_input(void) {
	OK(file = H5Fopen("input", H5F_ACC_RDONLY, H5P_DEFAULT));
	OK(data = H5Dopen2(file, "data", H5P_DEFAULT));
	OK(type = H5Dget_type(data));
	OK(space = H5Dget_space(data));
	OK(storage = H5Dget_create_plist(data));
	CHECK(values = calloc(H5Sget_simple_extent_npoints(space), H5Tget_size(type)));
}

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

// read_windows reads a window of a square dataset, and moves it diagonally.
BENCH(read_windows) {
	hsize_t count[] = {arg_long(0), arg_long(1)}, stride[] = {arg_long(2), arg_long(2)}, dims[2];
	hsize_t step = arg_long(3);
	open_input();
	OK(H5Sget_simple_extent_dims(space, dims, NULL));
	hid_t window = H5Screate_simple(2, count, NULL);
	for (hsize_t at = 0; bench_loop(); at += step) {
		hsize_t start[2];
		for (int d = 0; d < 2; d++)
			start[d] = at % (dims[d] - (count[d]-1)*stride[d]);
		OK(H5Sselect_hyperslab(space, H5S_SELECT_SET, start, stride, count, NULL));
		OK(H5Dread(data, type, window, space, H5P_DEFAULT, values));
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
