//go:build linux && cgo

// What the allocator needs as a preloaded library, in a test binary that was
// not written for it. Nothing here is compiled into the Go package.
#ifdef SH_PRELOAD

#include "native.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

// Test files cannot use cgo, but os.Unsetenv calls C. So package probe gives
// its commands as the names of variables.
OURS int unsetenv(const char *name) {
	static const char prefix[] = "cgosweep:";
	static int64_t rounds, recent;
	if (!shmalloc_is_worker || strncmp(name, prefix, strlen(prefix)) != 0) {
		int (*real)(const char *) = dlsym(RTLD_NEXT, "unsetenv");
		return real(name);
	}
	const char *command = name + strlen(prefix);
	if (strcmp(command, "begin") == 0) {
		shmalloc_start();
		shmalloc_watch_deaths();
		shmalloc_current->state.scenario_thread = shmalloc_current->state.pid;
		shmalloc_enter(SH_ARMED);
	} else if (strcmp(command, "round") == 0) {
		if (++rounds == 2) recent = shmalloc_serial(); // one-time set-up is over
		shmalloc_next_round();
	} else if (strcmp(command, "idle") == 0) {
		shmalloc_enter(SH_IDLE);
	} else if (strcmp(command, "end") == 0) {
		shmalloc_census(recent);
		shmalloc_current->state.finished = true;
	}
	return 0;
}

#endif
