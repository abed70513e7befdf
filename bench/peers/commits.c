// pkg-config: hdf5
//
// libhdf5's own flush, which gives no protection from a crash. Where a case is
// synced, C syncs once.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <hdf5.h>

#include "bench.h"

static hid_t format(void)
{
	hid_t access = H5Pcreate(H5P_FILE_ACCESS);
	CHECK(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_LATEST) >= 0);
	return access;
}

static void flush(hid_t file, int synced)
{
	void *fd;
	CHECK(H5Fflush(file, H5F_SCOPE_LOCAL) >= 0);
	CHECK(!synced || (H5Fget_vfd_handle(file, H5P_DEFAULT, &fd) >= 0 && fsync(*(int *)fd) == 0));
}

BENCH(add_groups)
{
	long groups = arg_long(0), synced = arg_long(1);
	hid_t access = format(), file = H5Fcreate("out.h5", H5F_ACC_EXCL, H5P_DEFAULT, access);
	char name[32];
	for (int n = 0; bench_loop();) {
		if (n == 1000) {
			bench_pause();
			CHECK(H5Fclose(file) >= 0 && unlink("out.h5") == 0);
			file = H5Fcreate("out.h5", H5F_ACC_EXCL, H5P_DEFAULT, access);
			n = 0;
			bench_resume();
		}
		for (int i = 0; i < groups; i++) {
			snprintf(name, sizeof name, "g%d", n++);
			CHECK(H5Gclose(H5Gcreate2(file, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT)) >= 0);
		}
		flush(file, synced);
	}
}

BENCH(change_attr)
{
	hid_t file = H5Fopen("input", H5F_ACC_RDWR, format());
	char name[32];
	for (int i = 0; i < 1000; i++) {
		snprintf(name, sizeof name, "tree/g%d", i);
		CHECK(H5Gclose(H5Gopen2(file, name, H5P_DEFAULT)) >= 0);
	}
	hid_t group = H5Gopen2(file, "tree/g500", H5P_DEFAULT);
	for (double value = 0; bench_loop(); value++) {
		hid_t attr = H5Aopen(group, "time", H5P_DEFAULT);
		CHECK(H5Awrite(attr, H5T_NATIVE_DOUBLE, &value) >= 0 && H5Aclose(attr) >= 0);
		flush(file, 0);
	}
}

BENCH(overwrite)
{
	const hsize_t size = (1 << 30) / 8, piece = (16 << 20) / 8;
	uint64_t *values = malloc(8 * piece);
	hid_t access = format(), memory = H5Screate_simple(1, &piece, NULL);
	for (uint64_t turn = 2; bench_loop(); turn++) {
		bench_pause();
		for (hsize_t i = 0; i < piece; i++)
			values[i] = turn + i;
		bench_resume();
		hid_t file = H5Fopen("input", H5F_ACC_RDWR, access), data = H5Dopen2(file, "data", H5P_DEFAULT), space = H5Dget_space(data);
		for (hsize_t at = 0; at < size; at += piece) {
			CHECK(H5Sselect_hyperslab(space, H5S_SELECT_SET, &at, NULL, &piece, NULL) >= 0);
			CHECK(H5Dwrite(data, H5T_NATIVE_UINT64, memory, space, H5P_DEFAULT, values) >= 0);
		}
		CHECK(H5Sclose(space) >= 0 && H5Dclose(data) >= 0);
		flush(file, arg_long(0));
		CHECK(H5Fclose(file) >= 0);
	}
}
