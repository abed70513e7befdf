package clfuzz_test

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/safehandle/safehandle/clx"
)

// One work-group size, because PoCL compiles a kernel anew for each.
const source = `kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void blend(global uint *x, global const uint *y, uint a) {
	size_t i = get_global_id(0);
	x[i] = x[i] * a + y[i];
}`

// binary is source, built. Loading it is far quicker than building.
var binary = sync.OnceValue(func() []byte {
	c := must(clx.Open())
	defer c.Close()
	return must(must(c.Build(source)).Binary())
})

var pixelFormat = clx.Format{Order: clx.R, Type: clx.Uint32}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *clx.Context {
	c := must(clx.Open())
	t.Cleanup(func() { check(t, c.Close()) })
	return c
}

func simulated(c *clx.Context) bool { return c.Device().Platform.Name == "Oclgrind" }

// What follows is "other OpenCL code": it calls the driver without clx.

var library = sync.OnceValue(func() uintptr {
	return must(purego.Dlopen(cmp.Or(os.Getenv("SAFEHANDLE_OPENCL_LIBRARY"), "libOpenCL.so.1"), purego.RTLD_NOW))
})

//go:uintptrescapes
func native(name string, args ...uintptr) uintptr {
	result, _, _ := purego.SyscallN(must(purego.Dlsym(library(), name)), args...)
	return result
}

func pointer(id uintptr) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&id)) }

type lender interface {
	WithPointer(func(unsafe.Pointer) error) error
	Close() error
}

// retain takes a reference of its own to what l lends. The class is as in "clRetain"+class.
func retain(class string, l lender) (id uintptr, err error) {
	err = l.WithPointer(func(p unsafe.Pointer) error {
		if code := int32(native("clRetain"+class, uintptr(p))); code != 0 {
			return fmt.Errorf("clRetain%s: %d", class, code)
		}
		id = uintptr(p) //handlecheck:ignore it has just been retained
		return nil
	})
	return id, err
}

// references returns the driver's count for an object.
func references(class string, id uintptr) int {
	param := map[string]uintptr{
		"Context": 0x1080, "CommandQueue": 0x1092, "MemObject": 0x1105, "Sampler": 0x1150,
		"Program": 0x1160, "Kernel": 0x1192, "Event": 0x11D2,
	}[class]
	var n uint32
	native("clGet"+class+"Info", id, param, 4, uintptr(unsafe.Pointer(&n)), 0)
	return int(n)
}

var alignment = sync.OnceValue(func() int {
	c := must(clx.Open())
	defer c.Close()
	return c.Device().Alignment
})

func onDriver(c *clx.Context, name string) bool {
	return strings.HasPrefix(c.Device().Platform.Name, name)
}
