#include "_cgo_export.h"
#include "shim.h"

typedef struct {
	H5FD_t public;
	sh_storage_t storage;
	haddr_t eoa; // the end of the space that libhdf5 has handed out
} file_t;

// Other threads may be opening files by name, through a lent id.
static _Thread_local uintptr_t offered;

static H5FD_t *open_file(const char *name, unsigned flags, hid_t fapl, haddr_t maxaddr)
{
	file_t *f = calloc(1, sizeof *f);
	if (f && hdf5xOpen(offered, (char *)name, flags, &f->storage) == 0)
		return &f->public;
	free(f);
	return NULL;
}

static herr_t close_file(H5FD_t *file)
{
	uintptr_t handle = ((file_t *)file)->storage.handle;
	free(file);
	return hdf5xClose(handle);
}

// libhdf5 shares one cache among all opens that compare equal.
static int compare(const H5FD_t *a, const H5FD_t *b)
{
	uint64_t x = ((const file_t *)a)->storage.serial, y = ((const file_t *)b)->storage.serial;
	return (x > y) - (x < y);
}

// As for the default driver, so that files have the same layout.
static herr_t query(const H5FD_t *file, unsigned long *flags)
{
	*flags = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_ACCUMULATE_METADATA | H5FD_FEAT_DATA_SIEVE |
		H5FD_FEAT_AGGREGATE_SMALLDATA | H5FD_FEAT_SUPPORTS_SWMR_IO | H5FD_FEAT_DEFAULT_VFD_COMPATIBLE;
	return 0;
}

static haddr_t get_eoa(const H5FD_t *file, H5FD_mem_t type) { return ((const file_t *)file)->eoa; }
static haddr_t get_eof(const H5FD_t *file, H5FD_mem_t type) { return ((const file_t *)file)->storage.size; }

static herr_t set_eoa(H5FD_t *file, H5FD_mem_t type, haddr_t addr)
{
	((file_t *)file)->eoa = addr;
	return 0;
}

static herr_t get_handle(H5FD_t *file, hid_t fapl, void **handle)
{
	*handle = &((file_t *)file)->storage;
	return 0;
}

// The addresses leave room for a log beyond them.
#define MAX_ADDRESS ((haddr_t)1 << 62)

static int in_range(haddr_t addr, size_t size) { return addr <= MAX_ADDRESS && size <= MAX_ADDRESS - addr; }

static herr_t read_file(H5FD_t *file, H5FD_mem_t type, hid_t dxpl, haddr_t addr, size_t size, void *buf)
{
	return in_range(addr, size) ? hdf5xRead(&((file_t *)file)->storage, buf, size, addr, type != H5FD_MEM_DRAW) : -1;
}

static herr_t write_file(H5FD_t *file, H5FD_mem_t type, hid_t dxpl, haddr_t addr, size_t size, const void *buf)
{
	if (!in_range(addr, size))
		return -1;
	hdf5xWrite(&((file_t *)file)->storage, (void *)buf, size, addr, type != H5FD_MEM_DRAW);
	return 0;
}

static herr_t truncate_file(H5FD_t *file, hid_t dxpl, hbool_t closing)
{
	file_t *f = (file_t *)file;
	if (f->eoa != (haddr_t)f->storage.size)
		hdf5xResize(f->storage.handle, f->storage.size = f->eoa);
	return 0;
}

// There is no lock callback. The Storage holds the lock, and without one libhdf5
// never marks the superblock as open for writing, so no commit has that mark.
static const H5FD_class_t class = {
#ifdef H5FD_CLASS_VERSION
	.version = H5FD_CLASS_VERSION,
	.value = 419, // 256 to 511 need no registration, and no file records it
#endif
	.name = "hdf5x",
	.maxaddr = MAX_ADDRESS,
	.fc_degree = H5F_CLOSE_WEAK,
	.open = open_file,
	.close = close_file,
	.cmp = compare,
	.query = query,
	.get_eoa = get_eoa,
	.set_eoa = set_eoa,
	.get_eof = get_eof,
	.get_handle = get_handle,
	.read = read_file,
	.write = write_file,
	.truncate = truncate_file,
	.fl_map = H5FD_FLMAP_DICHOTOMY,
};

static hid_t driver;

herr_t sh_use_driver(hid_t fapl)
{
	if (driver <= 0)
		driver = H5FDregister(&class);
	return driver < 0 ? -1 : H5Pset_driver(fapl, driver, NULL);
}

hid_t sh_create(uintptr_t storage, const char *name, hid_t creation, hid_t access)
{
	offered = storage;
	hid_t file = H5Fcreate(name, H5F_ACC_EXCL, creation, access);
	offered = 0;
	return file;
}

hid_t sh_open(uintptr_t storage, const char *name, unsigned flags, hid_t access)
{
	offered = storage;
	hid_t file = H5Fopen(name, flags, access);
	offered = 0;
	return file;
}

herr_t sh_storage_of(hid_t file, uintptr_t *storage)
{
	hid_t fapl = H5Fget_access_plist(file);
	if (fapl < 0)
		return -1;
	void *found = NULL;
	hid_t its = H5Pget_driver(fapl);
	if (its < 0 || (its == driver && H5Fget_vfd_handle(file, fapl, &found) < 0))
		return sh_close_quietly(fapl);
	*storage = found ? ((sh_storage_t *)found)->handle : 0;
	return H5Pclose(fapl);
}
