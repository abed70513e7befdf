package h5

/*
#include "shim.h"

// A batch is several calls in one crossing from Go, which costs as much as a
// short call does. Its steps are numbered from 1.
typedef struct {
	int fault;  // in: the step that must fail, or 0
	int failed; // out: the first step that failed, or 0
	hid_t errors;
} batch_t;

static hid_t note(batch_t *b, int step, hid_t result) {
	if (result < 0 && !b->failed) {
		b->failed = step;
		b->errors = H5Eget_current_stack(); // the next call would clear it
	}
	return result;
}

#define CALL(step, call) note(b, step, b->fault == (step) ? -1 : (call))
#define RELEASE(step, call) note(b, step, (call) < 0 || b->fault == (step) ? -1 : 0)

static int finish(batch_t *b, int result) {
	if (b->failed)
		H5Eset_current_stack(b->errors);
	return result;
}

// put_attr returns whether it has created the attribute.
static int put_attr(batch_t *b, hid_t object, const char *name, hid_t type, hid_t space, const void *data) {
	sh_silence();
	hid_t attr = CALL(1, H5Acreate2(object, name, type, space, sh_constants.attr_create, H5P_DEFAULT));
	if (attr >= 0) {
		if (data)
			CALL(2, H5Awrite(attr, type, data));
		RELEASE(3, H5Aclose(attr));
	}
	return finish(b, attr >= 0);
}

typedef struct {
	unsigned char type[24], value[8];
} number_t;

// get_number returns the size of the attribute if it has read one number, or else 0.
static int get_number(batch_t *b, hid_t object, const char *name, number_t *n) {
	sh_silence();
	hsize_t size = 0;
	hid_t attr = CALL(1, H5Aopen(object, name, H5P_DEFAULT));
	hid_t type = attr < 0 ? -1 : CALL(2, H5Aget_type(attr));
	if (type >= 0) {
		// The encoding has two bytes of header, the class, three of flags, and the size.
		const size_t room = sizeof n->type - 2;
		size_t needed = room;
		if (CALL(3, H5Tencode(type, n->type, &needed)) >= 0 && needed <= room && (n->type[2] & 15) <= H5T_FLOAT)
			size = H5Aget_storage_size(attr);
		if (size > sizeof n->value || size != n->type[6] || n->type[7] || n->type[8] || n->type[9])
			size = 0;
		if (size > 0)
			CALL(4, H5Aread(attr, type, n->value));
		RELEASE(5, H5Tclose(type));
	}
	if (attr >= 0)
		RELEASE(6, H5Aclose(attr));
	return finish(b, size);
}
*/
import "C"

import (
	"unsafe"

	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
)

var (
	current C.batch_t
	number  C.number_t
)

// batch runs a C function that makes the calls named by steps. A fault is
// injected inside that function, so that its own error path runs.
func batch(steps []fault.Site, f func(*C.batch_t) C.int) (int, error) {
	current = C.batch_t{}
	var injected error
	for i := 0; fault.Armed() && i < len(steps) && injected == nil; i++ {
		if injected = steps[i].Point(); injected != nil {
			current.fault = C.int(i + 1)
		}
	}
	result := int(f(&current))
	arguments = arguments[:0]
	switch {
	case injected != nil:
		return result, failure(steps[current.fault-1].Name, injected)
	case current.failed != 0:
		return result, failure(steps[current.failed-1].Name, nil)
	}
	return result, nil
}

var putAttr = []fault.Site{acreate, awrite, aclose}

// Aput creates an attribute and writes buf to it. It may have been created
// even if there is an error. If the name is taken, that matches fs.ErrExist.
func (l Lib) Aput(object ID, name string, datatype, space ID, buf []byte) (created bool, err error) {
	var value unsafe.Pointer
	if len(buf) > 0 {
		value = data(buf)
	}
	result, err := batch(putAttr, func(b *C.batch_t) C.int {
		return C.put_attr(b, object.c(), l.str(name), datatype.c(), space.c(), value)
	})
	return result != 0, err
}

var getNumber = []fault.Site{aopen, agetType, tencode, aread, tclose, aclose}

// Anumber reads an attribute that holds one integer or float of up to 8 bytes.
// For any other, t is nil. raw is valid until the next call.
func (l Lib) Anumber(object ID, name string) (t *dtype.Type, raw []byte, err error) {
	number = C.number_t{}
	size, err := batch(getNumber, func(b *C.batch_t) C.int { return C.get_number(b, object.c(), l.str(name), &number) })
	if err != nil || size == 0 {
		return nil, nil, err
	}
	t, err = dtype.Parse(unsafe.Slice((*byte)(&number._type[0]), len(number._type)))
	return t, unsafe.Slice((*byte)(&number.value[0]), size), err
}
