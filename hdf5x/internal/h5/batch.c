#include "batch.h"
#include "reference.h"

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
	a->named = CALL(6, H5Tcommitted(a->type));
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
		CALL(2, sh_attr_write(attr, type, data));
	RELEASE(3, H5Aclose, attr);
	b->result = attr >= 0;
}
