package h5

/*
#cgo linux LDFLAGS: -ldl
#include <dlfcn.h>
#include <string.h>
#include "shim.h"

// load_filter returns the filter in a library, if it has one. It sets *problem if
// the library cannot be loaded. Like libhdf5, it never unloads a plugin.
static const H5Z_class2_t *load_filter(const char *path, const char **problem)
{
	void *library = dlopen(path, RTLD_NOW);
	*problem = library ? NULL : dlerror();
	if (!library)
		return NULL;
	H5PL_type_t (*type)(void) = dlsym(library, "H5PLget_plugin_type");
	const void *(*info)(void) = dlsym(library, "H5PLget_plugin_info");
	if (type && info && type() == H5PL_TYPE_FILTER)
		return info();
	dlclose(library);
	return NULL;
}

// undo_filter returns memory from malloc, which is what filters take and give, or NULL.
static void *undo_filter(const H5Z_class2_t *f, size_t count, const unsigned *params, const void *in, size_t *size)
{
	size_t room = *size;
	void *buf = malloc(room + 1);
	if (!buf)
		return NULL;
	sh_silence();
	memcpy(buf, in, room);
	*size = f->filter(H5Z_FLAG_REVERSE, count, params, *size, &room, &buf);
	if (*size > 0)
		return buf;
	free(buf);
	H5Eclear2(H5E_DEFAULT);
	return NULL;
}

static int is_threadsafe(void)
{
	hbool_t safe = 0;
	return H5is_library_threadsafe(&safe) >= 0 && safe;
}

static int loads_filters(void)
{
	unsigned kinds = 0;
	return H5PLget_loading_state(&kinds) >= 0 && kinds & H5PL_FILTER_PLUGIN;
}
*/
import "C"

import (
	"errors"
	"slices"
	"sync"
	"unsafe"
)

var (
	plsize     = call("H5PLsize")
	plget      = call("H5PLget")
	filterCall = call("plugin filter")
)

// PluginFolders returns where libhdf5 looks for filters.
func (l Lib) PluginFolders() (folders []string, err error) {
	if err := l.status(plsize, func() C.herr_t { return C.H5PLsize(&out.flags) }); err != nil || C.loads_filters() == 0 {
		return nil, err
	}
	for i := range out.flags {
		folder, err := l.text(plget, func(buf *C.char, size C.size_t) C.ssize_t { return C.H5PLget(i, buf, size) })
		if err != nil {
			return nil, err
		}
		folders = append(folders, folder)
	}
	return folders, nil
}

// A Plugin is a filter from a shared library.
type Plugin struct {
	ID    int
	class *C.H5Z_class2_t
	gated bool       // it may call libhdf5, which is not thread-safe
	mu    sync.Mutex // nor need a plugin be
}

// LoadPlugin returns the filter in a library, or nil if it has none.
func (l Lib) LoadPlugin(path string) (*Plugin, error) {
	var problem *C.char
	class := C.load_filter(l.str(path), &problem)
	arguments = arguments[:0]
	if problem != nil {
		return nil, errors.New(C.GoString(problem))
	}
	if class == nil || class.filter == nil {
		return nil, nil
	}
	return &Plugin{ID: int(class.id), class: class, gated: C.is_threadsafe() == 0}, nil
}

// ErrRefused reports that a plugin has failed, or made more bytes than it may.
var ErrRefused = errors.New("its plugin cannot decode it")

// Undo decodes in to at most limit bytes. It must not be called inside Do.
func (p *Plugin) Undo(params []uint32, in []byte, limit int) ([]byte, error) {
	if p.gated {
		gate.Lock()
		defer gate.Unlock()
	}
	return Lib{}.Undo(p, params, in, limit)
}

// Undo is [Plugin.Undo] for use inside Do.
func (Lib) Undo(p *Plugin, params []uint32, in []byte, limit int) ([]byte, error) {
	if err := filterCall.Point(); err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	size := C.size_t(len(in))
	// Some plugins read the parameters that they expect, however many there are.
	padded := slices.Concat(params, make([]uint32, 32))
	made := C.undo_filter(p.class, C.size_t(len(params)), (*C.uint)(&padded[0]), data(in), &size)
	defer C.free(made)
	if made == nil || size > C.size_t(limit) {
		return nil, ErrRefused
	}
	return slices.Clone(unsafe.Slice((*byte)(made), size)), nil
}
