//go:build linux && cgo

package faulty

/*
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int use_in_child(char *text) {
	pid_t child = fork();
	if (child == 0) {
		char *volatile grown = realloc(text, 100);
		int wrong = strcmp(grown, "text") != 0;
		free(grown);
		_exit(wrong);
	}
	int status = -1;
	waitpid(child, &status, 0);
	return status;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/ebitengine/purego"
)

// SoundInForkedChild grows and frees a block where the allocator only forwards.
func SoundInForkedChild() error {
	text := C.CString("text")
	defer C.free(unsafe.Pointer(text))
	if status := C.use_in_child(text); status != 0 {
		return fmt.Errorf("the child ended with status %#x", status)
	}
	return nil
}

// SoundThroughPurego frees a block with the function that dlsym finds in libc.
func SoundThroughPurego() error {
	libc, err := purego.Dlopen("libc.so.6", purego.RTLD_LAZY)
	if err != nil {
		return err
	}
	var free func(*C.char)
	purego.RegisterLibFunc(&free, libc, "free")
	free(C.CString("text"))
	return purego.Dlclose(libc)
}

// DeepBound is testdata/thirdparty.c, opened with RTLD_DEEPBIND. It looks for the
// allocator in libc before it looks in the program.
type DeepBound struct {
	grow func(*C.char) *C.char
	free func(*C.char)
}

// OpenDeepBound opens the library at path, and binds its calls at once or lazily.
func OpenDeepBound(path string, lazy bool) (*DeepBound, error) {
	const deepBind = 8
	mode := purego.RTLD_NOW
	if lazy {
		mode = purego.RTLD_LAZY
	}
	library, err := purego.Dlopen(path, mode|deepBind)
	if err != nil {
		return nil, err
	}
	d := new(DeepBound)
	purego.RegisterLibFunc(&d.grow, library, "lib_grow_text")
	purego.RegisterLibFunc(&d.free, library, "lib_free_text")
	return d, nil
}

// Sound has the library grow and free a block that it did not allocate.
func (d *DeepBound) Sound() error {
	text := C.CString("text")
	grown := d.grow(text)
	if grown == nil {
		d.free(text)
		return errors.New("out of memory")
	}
	defer d.free(grown)
	if got := C.GoString(grown); got != "text" {
		panic("the text is now " + got)
	}
	return nil
}

// OverrunsIntoItsNeighbour marks two blocks as one long write past the first would, and
// frees the second first.
func OverrunsIntoItsNeighbour() error {
	var blocks []unsafe.Pointer
	defer func() {
		for i := range blocks {
			C.free(blocks[len(blocks)-1-i])
		}
	}()
	for range 1000 {
		block := C.CBytes(make([]byte, 4000)) // blame: long overrun
		if blocks = append(blocks, block); len(blocks) == 1 {
			continue
		}
		if previous := blocks[len(blocks)-2]; uintptr(block)-uintptr(previous) < 4200 {
			*(*byte)(unsafe.Add(previous, 4000)), *(*byte)(unsafe.Add(block, -64)) = 0, 0
			break
		}
	}
	return nil
}
