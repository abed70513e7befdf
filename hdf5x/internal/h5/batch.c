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

// The result is the rank.
void dataset_shape(batch_t *b, hid_t dataset, hsize_t *dims)
{
	sh_silence();
	hid_t space = CALL(1, H5Dget_space(dataset));
	b->result = CALL(2, H5Sget_simple_extent_dims(space, dims, NULL));
	RELEASE(3, H5Sclose, space);
}

static herr_t move(const transfer_t *t, hid_t memory, hid_t file, char *buf)
{
	if (t->write)
		return sh_dataset_write(t->dataset, t->type, memory, file, buf);
	return H5Dread(t->dataset, t->type, memory, file, t->list, buf);
}

// The result says how far it got. Without a slab there is only step 1.
void dataset_transfer(batch_t *b, const transfer_t *t, hsize_t (*slab)[H5S_MAX_RANK], char *buf)
{
	sh_silence();
	hid_t file = H5S_ALL, memory = H5S_ALL;
	if (t->rank > 0) {
		file = CALL(2, H5Dget_space(t->dataset));
		CALL(3, H5Sselect_hyperslab(file, H5S_SELECT_SET, slab[0], slab[1], slab[2], NULL));
		if (CALL(4, H5Sselect_valid(file)) == 0)
			b->result = TRANSFER_OUTSIDE;
		// libhdf5 is far faster when both dataspaces have the same shape.
		memory = CALL(5, H5Screate_simple(t->rank, slab[2], NULL));
	}
	if (!b->failed && b->result != TRANSFER_OUTSIDE) {
		b->result = TRANSFER_BEGUN;
		CALL(1, move(t, memory, file, buf));
	}
	if (t->rank > 0) {
		RELEASE(6, H5Sclose, memory);
		RELEASE(7, H5Sclose, file);
	}
}
