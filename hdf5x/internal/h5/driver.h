// The file driver, through which libhdf5 reads and writes a Go Storage.
#ifndef SAFEHANDLE_DRIVER_H
#define SAFEHANDLE_DRIVER_H

#include <stdint.h>
#include <hdf5.h>

// What Go knows about a Storage that libhdf5 has opened.
typedef struct {
	uintptr_t handle; // a cgo.Handle
	uint64_t serial;
	int64_t size;
} sh_storage_t;

herr_t sh_use_driver(hid_t fapl);

// These open the Storage of the given cgo.Handle, whatever the name says.
hid_t sh_create(uintptr_t storage, const char *name, hid_t creation, hid_t access);
hid_t sh_open(uintptr_t storage, const char *name, unsigned flags, hid_t access);

// Finds the cgo.Handle of a file's Storage, or 0 if the file has another driver.
herr_t sh_storage_of(hid_t file, uintptr_t *storage);

#endif
