//go:build linux && cgo

#include "faulty.h"

#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

int sound_operators() {
	try {
		std::vector<int> terms(100);
		auto one = std::make_unique<int>();
		std::unique_ptr<int[]> many(new (std::nothrow) int[10]);
		return many ? 0 : -1;
	} catch (const std::bad_alloc &) {
		return -1;
	}
}

// release_with_more calls on_failure, or on_success, on the block.
static int release_with_more(int *block, void (*on_success)(int *), void (*on_failure)(int *)) {
	if (block == nullptr) return -1;
	void *more = std::malloc(8);
	(more ? on_success : on_failure)(block);
	std::free(more);
	return more ? 0 : -1;
}

int mismatched_delete() {
	return release_with_more(new (std::nothrow) int[10], [](int *p) { delete[] p; }, [](int *p) { delete p; });
}

int mismatched_free() {
	return release_with_more(new (std::nothrow) int, [](int *p) { delete p; }, [](int *p) { std::free(p); });
}

int uncaught_bad_alloc() {
	delete[] new int[10];
	return 0;
}
