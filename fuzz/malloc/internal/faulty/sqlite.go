//go:build linux && cgo

package faulty

/*
#include "faulty.h"

// The part of SQLite's interface that is used here, so that no header is needed.
static int open_db(void *f, void **db) { return ((int (*)(const char *, void **))f)(":memory:", db); }
static int prepare(void *f, void *db, void **statement) {
	return ((int (*)(void *, const char *, int, void **, void *))f)(db, "select 1", -1, statement, NULL);
}
static int destroy(void *f, void *object) { return ((int (*)(void *))f)(object); }
*/
import "C"

import "unsafe"

// SQLiteStatement prepares a statement on the system's SQLite. If a later step
// fails and twice is set, it finalizes the statement on that path too.
func SQLiteStatement(twice bool) error {
	sqlite := Library("libsqlite3.so.0")
	var db, statement unsafe.Pointer
	status := C.open_db(sqlite.function("sqlite3_open"), &db)
	defer C.destroy(sqlite.function("sqlite3_close"), db)
	if status != 0 || C.prepare(sqlite.function("sqlite3_prepare_v2"), db, &statement) != 0 {
		return ErrNoMemory
	}
	err := SoundArray(0)
	if err != nil && twice {
		C.destroy(sqlite.function("sqlite3_finalize"), statement)
	}
	C.destroy(sqlite.function("sqlite3_finalize"), statement) // blame: second finalize
	return err
}
