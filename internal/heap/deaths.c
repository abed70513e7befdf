//go:build linux && cgo

// Records where a worker crashes, exits or hangs.

#include "native.h"

#include <signal.h>
#include <stdlib.h>

#ifdef SH_ASAN
#include <sanitizer/common_interface_defs.h>
#endif

// wild_caller returns the caller of a bad function pointer, if calling one raised the signal.
OURS static void *wild_caller(int signal, const siginfo_t *info, const ucontext_t *context) {
	if (signal != SIGSEGV) return NULL;
#if defined(__x86_64__)
	const greg_t *registers = context->uc_mcontext.gregs;
	if (info->si_addr == (void *)registers[REG_RIP]) return *(char **)registers[REG_RSP] - 1;
#elif defined(__aarch64__)
	if (info->si_addr == (void *)context->uc_mcontext.pc) return (char *)context->uc_mcontext.regs[30] - 1;
#endif
	return NULL;
}

static struct sigaction previous[NSIG];

// A crash handler may go on to abort or exit. The crash is still the cause.
static __thread bool handling_signal;

OURS static void record_end(int signal, void *wild_caller) {
	shmalloc_state *state = &shmalloc_current->state;
	shmalloc_record_stack(&state->last, wild_caller);
	__atomic_store_n(&state->last_signal, signal, __ATOMIC_RELEASE);
	if (signal == SH_PROBE_SIGNAL || state->last.depth == 0) return;
	shmalloc_judge_arguments();
	shmalloc_check_blocks(); // a bad write may be why
}

// on_signal records the stack, then lets the signal take its usual course: Go
// may yet turn it into a panic that is recovered.
OURS static void on_signal(int signal, siginfo_t *info, void *context) {
	if (signal == SIGTRAP && shmalloc_on_trap(context)) return;
	if (!handling_signal) {
		// A pointer made of poison is not even an address, and the kernel reports none.
		uintptr_t address = (uintptr_t)info->si_addr;
		bool near_null = signal == SIGSEGV && info->si_code != SI_KERNEL && address < SH_NULL_PAGES;
		shmalloc_current->state.null_access = near_null && !shmalloc_read_from_freed_argument(address);
		record_end(signal, wild_caller(signal, info, context));
	}
	if (signal == SH_PROBE_SIGNAL) return;

	bool was_busy = shmalloc_busy;
	shmalloc_busy = handling_signal = true;
	const struct sigaction *next = &previous[signal];
	if (next->sa_handler == SIG_DFL || next->sa_handler == SIG_IGN) {
		sigaction(signal, next, NULL);
		raise(signal);
	} else if (next->sa_flags & SA_SIGINFO) {
		next->sa_sigaction(signal, info, context);
	} else {
		next->sa_handler(signal);
	}
	shmalloc_busy = was_busy;
	handling_signal = false;
}

OURS static void on_exit_called(void) {
	shmalloc_enter(SH_OFF);
	if (!handling_signal) record_end(0, NULL);
}

// shmalloc_watch_deaths puts its handlers before those that Go and libraries have installed so far.
void shmalloc_watch_deaths(void) {
	static const int signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP, SH_PROBE_SIGNAL};
	struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < COUNT(signals); i++) sigaction(signals[i], &action, &previous[signals[i]]);
	atexit(on_exit_called);
#ifdef SH_ASAN
	__sanitizer_set_death_callback(on_exit_called);
#endif
}
