#include "batch.h"

static hid_t note(batch_t *b, int step, hid_t result)
{
	if (result < 0 && !b->failed) {
		b->failed = step;
		sh_save_error();
	}
	return result;
}

// After a failure no more is done, but what is open is still released.
#define CALL(step, call) (b->failed ? -1 : note(b, step, b->fault == (step) ? -1 : (call)))
#define RELEASE(step, close, id) ((id) < 0 ? 0 : note(b, step, close(id) < 0 || b->fault == (step) ? -1 : 0))

void attr_open(batch_t *b, hid_t object, const char *name, attr_t *a)
{
	sh_silence();
	a->id = CALL(1, H5Aopen(object, name, H5P_DEFAULT));
	a->type = CALL(2, H5Aget_type(a->id));
	a->space = CALL(3, H5Aget_space(a->id));
	CALL(4, H5Tencode(a->type, a->encoded, &a->encoded_size));
	a->rank = CALL(5, sh_extent(a->space, a->dims, &a->null));
}

void attr_close(batch_t *b, hid_t id, hid_t type, hid_t space)
{
	sh_silence();
	RELEASE(1, H5Sclose, space);
	RELEASE(2, H5Tclose, type);
	RELEASE(3, H5Aclose, id);
}

// The result is whether the attribute has been created.
void attr_put(batch_t *b, hid_t object, const char *name, hid_t type, hid_t space, hid_t creation, const char *data)
{
	sh_silence();
	hid_t attr = CALL(1, H5Acreate2(object, name, type, space, creation, H5P_DEFAULT));
	if (data)
		CALL(2, H5Awrite(attr, type, data));
	RELEASE(3, H5Aclose, attr);
	b->result = attr >= 0;
}

// The result is the size of the attribute if one number has been read, or
// else 0. Comparing its type with the likely one is cheaper than describing it.
void attr_number(batch_t *b, hid_t object, const char *name, hid_t likely, number_t *n)
{
	sh_silence();
	const size_t room = sizeof n->encoded - 2;
	size_t needed = room, size = 0;
	hid_t attr = CALL(1, H5Aopen(object, name, H5P_DEFAULT));
	hid_t type = CALL(2, H5Aget_type(attr));
	n->as_likely = CALL(3, H5Tequal(type, likely)) > 0;
	if (n->as_likely) {
		size = n->likely_size;
	} else if (CALL(4, H5Tencode(type, n->encoded, &needed)) >= 0 && needed <= room) {
		// Two bytes of header, the class, three bytes of flags, then the size.
		const unsigned char *e = n->encoded;
		if ((e[2] & 15) <= H5T_FLOAT)
			size = e[6] | e[7] << 8 | e[8] << 16 | (size_t)e[9] << 24;
	}
	// The stored size counts the elements more cheaply than a dataspace does.
	if (size > sizeof n->value || (size > 0 && H5Aget_storage_size(attr) != size))
		size = 0;
	if (size > 0)
		CALL(5, H5Aread(attr, type, n->value));
	RELEASE(6, H5Tclose, type);
	RELEASE(7, H5Aclose, attr);
	b->result = size;
}
