//go:build linux && cgo

// The fork server. Most of a short test's start-up is dynamic linking, and a Go
// process cannot fork. So the test binary, when started as a server, stops here,
// after linking and before the Go runtime starts, and forks one worker for each
// request. Every worker then starts a Go runtime of its own.

#include "native.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

shmalloc_record *shmalloc_current;
bool shmalloc_is_worker;

static void die(const char *call) {
	perror(call);
	_exit(1);
}

__attribute__((constructor(101))) static void serve(void) {
	char *enabled = getenv(SH_SERVER_ENV);
	if (enabled == NULL || *enabled == '\0') return;
	// Programs that a worker starts are not servers. unsetenv would shorten
	// the array that Go walks to find the auxiliary vector.
	*enabled = '\0';

	shmalloc_record *record = mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE, MAP_SHARED, SH_RECORD_FD, 0);
	if (record == MAP_FAILED) die("mmap");
	close(SH_RECORD_FD);
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
	// A death loses no output, and the first printf allocates no buffer.
	setvbuf(stdout, NULL, _IONBF, 0);
#ifdef SH_PRELOAD
	*getenv("LD_PRELOAD") = '\0';
#else
	shmalloc_redirect_stubs();
#endif

	char request;
	while (read(SH_SOCKET_FD, &request, 1) == 1) {
		pid_t pid = fork();
		if (pid < 0) die("fork");
		if (pid == 0) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			close(SH_SOCKET_FD);
			setpgid(0, 0); // so that what it starts can be ended with it
			record->state.pid = getpid();
			shmalloc_current = record;
			shmalloc_is_worker = true;
			return;
		}
		int status;
		while (waitpid(pid, &status, 0) < 0) {
			if (errno != EINTR) die("waitpid");
		}
		kill(-pid, SIGKILL);
		if (write(SH_SOCKET_FD, &status, sizeof status) != sizeof status) die("write");
	}
	_exit(0);
}
