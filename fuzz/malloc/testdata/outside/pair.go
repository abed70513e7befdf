package outside

/*
#include <stdlib.h>

__attribute__((noinline)) char **pair_new(void) {
	char **volatile pair = malloc(2 * sizeof *pair);
	if (pair == NULL) return NULL;
	if ((pair[0] = malloc(8)) == NULL) return NULL; // leaks the pair
	return pair;
}

void pair_free(char **pair) {
	free(pair[0]);
	free(pair);
}
*/
import "C"

import "errors"

func usePair() error {
	pair := C.pair_new()
	if pair == nil {
		return errors.New("out of memory")
	}
	C.pair_free(pair)
	return nil
}
