// A filter plugin that swaps the case of letters.
#include <stdio.h>
#include <stdlib.h>

#include <H5PLextern.h>

static size_t swap_case(unsigned flags, size_t count, const unsigned params[], size_t n, size_t *room, void **buf)
{
#ifdef WAITS // until a pipe is closed
	FILE *pipe = fopen(getenv("SWAPCASE_PIPE"), "r");
	fgetc(pipe);
	fclose(pipe);
#endif
	for (size_t i = 0; i < n; i++)
		((char *)*buf)[i] ^= 'a' ^ 'A';
	return n;
}

static const H5Z_class2_t filter = {H5Z_CLASS_T_VERS, 40001, 1, 1, "swap case", NULL, NULL, swap_case};

H5PL_type_t H5PLget_plugin_type(void) { return H5PL_TYPE_FILTER; }
const void *H5PLget_plugin_info(void) { return &filter; }
