#include "bench.h"

#include <string.h>
#include <unistd.h>

BENCH(nap) {
	CHECK(access("input", R_OK) == 0);
	CHECK(strcmp(arg_string(1), "a b") == 0);
	while (bench_loop()) {
		usleep(arg_long(0) * 1000);
		bench_pause();
		usleep(1000);
		bench_resume();
	}
}

BENCH(give_up) {
	while (bench_loop())
		CHECK(1 + 1 == 3);
}
