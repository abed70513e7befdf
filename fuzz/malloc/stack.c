//go:build linux && cgo

// Finds whose code a thread is running: at an allocation, a death or a hang.

#include "native.h"

#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unwind.h>

#ifdef SH_ASAN
#include <sanitizer/common_interface_defs.h>
#endif

#define COUNT(array) (sizeof(array) / sizeof *(array))

__thread bool shmalloc_busy;

typedef struct {
	uintptr_t start, end;
} range;

OURS static bool within(const range *ranges, size_t n, void *pc) {
	for (size_t i = 0; i < n; i++) {
		if (ranges[i].start <= (uintptr_t)pc && (uintptr_t)pc < ranges[i].end) return true;
	}
	return false;
}

// System libraries work on behalf of their caller, who takes the blame.
static const char *const system_names[] = {
	"ld-linux", "libc.so", "libm.so", "libpthread.so", "libdl.so", "linux-vdso",
	"libgcc_s.so", "libstdc++.so", "libc++.so", "libc++abi.so", "libasan.so",
};
static range system_code[COUNT(system_names)];

// The Go runtime, the dynamic loader and the sanitizer allocate whenever a thread
// happens to start, and cannot survive a failure. Those calls are not the scenario's.
static const char *const runtime_names[] = {"x_cgo_thread_start", "x_cgo_getstackbound", "x_cgo_setenv"};
static range runtime_code[COUNT(runtime_names)];
static const range *const loader = &system_code[0];

static range test_binary;

static int note_module(struct dl_phdr_info *module, size_t size, void *unused) {
	range whole = {UINTPTR_MAX, 0};
	for (int i = 0; i < module->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
		if (segment->p_type != PT_LOAD) continue;
		uintptr_t start = module->dlpi_addr + segment->p_vaddr;
		if (start < whole.start) whole.start = start;
		whole.end = start + segment->p_memsz; // segments ascend
	}
	if (within(&whole, 1, note_module)) test_binary = whole;
	for (size_t i = 0; i < COUNT(system_names); i++) {
		if (strncmp(basename(module->dlpi_name), system_names[i], strlen(system_names[i])) == 0) system_code[i] = whole;
	}
	return 0;
}

void shmalloc_find_modules(void) {
	dl_iterate_phdr(note_module, NULL);
	for (size_t i = 0; i < COUNT(runtime_names); i++) {
		Dl_info info;
		const ElfW(Sym) *symbol;
		void *function = dlsym(RTLD_DEFAULT, runtime_names[i]);
		if (function != NULL && dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol != NULL) {
			runtime_code[i] = (range){(uintptr_t)function, (uintptr_t)function + symbol->st_size};
		}
	}
}

OURS bool shmalloc_in_test_binary(void *pc) { return within(&test_binary, 1, pc); }

OURS static bool is_blameless(void *pc) {
	extern char __start_safehandle_malloc[], __stop_safehandle_malloc[];
	range ours = {(uintptr_t)__start_safehandle_malloc, (uintptr_t)__stop_safehandle_malloc};
	return within(&ours, 1, pc) || within(system_code, COUNT(system_code), pc);
}

OURS static _Unwind_Reason_Code find_origin(struct _Unwind_Context *context, void *origin) {
	char *pc = (char *)_Unwind_GetIP(context);
	if (pc == NULL || is_blameless(pc - 1)) return _URC_NO_REASON;
	*(void **)origin = pc - 1;
	return _URC_END_OF_STACK;
}

// shmalloc_origin returns the code to blame for a call that returns to caller, or NULL
// if the call is not the scenario's. It unwinds, which is slow, only when the
// caller is a system library's function such as fopen.
OURS void *shmalloc_origin(void *caller) {
	void *origin = (char *)caller - 1;
	if (within(loader, 1, origin)) return NULL;
	if (is_blameless(origin)) {
		origin = NULL;
		_Unwind_Backtrace(find_origin, &origin);
	}
	return within(runtime_code, COUNT(runtime_code), origin) ? NULL : origin;
}

OURS void shmalloc_describe(void *pc, shmalloc_frame *frame) {
	Dl_info info = {.dli_fname = "unmapped or generated code"};
	dladdr(pc, &info);
	snprintf(frame->library, sizeof frame->library, "%s", shmalloc_in_test_binary(pc) ? "" : basename(info.dli_fname));
	snprintf(frame->function, sizeof frame->function, "%s", info.dli_sname ? info.dli_sname : "");
	frame->offset = (uintptr_t)pc - (uintptr_t)info.dli_fbase;
}

OURS static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *arg) {
	shmalloc_stack *stack = arg;
	int interrupted;
	char *pc = (char *)_Unwind_GetIPInfo(context, &interrupted);
	if (pc == NULL) return _URC_END_OF_STACK;
	if (!interrupted) pc--; // a return address may belong to the next function
	if (!is_blameless(pc)) {
		shmalloc_describe(pc, &stack->frames[stack->depth]);
		stack->depth++;
	}
	return stack->depth < SH_MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

// shmalloc_record_stack stops at the first Go frame, for which there are no unwind tables.
OURS void shmalloc_record_stack(shmalloc_stack *stack) {
	bool was_busy = shmalloc_busy;
	shmalloc_busy = true;
	stack->depth = 0;
	_Unwind_Backtrace(add_frame, stack);
	shmalloc_busy = was_busy;
}

// wild_caller returns the caller of a bad function pointer, if calling one
// raised the signal. The unwinder would crash on such a frame.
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

// on_signal records the stack, then lets the signal take its usual course: Go
// may yet turn it into a panic that is recovered.
OURS static void on_signal(int signal, siginfo_t *info, void *context) {
	if (!handling_signal) {
		void *caller = wild_caller(signal, info, context);
		if (caller != NULL) {
			shmalloc_describe(caller, &shmalloc_worker->last.frames[0]);
			shmalloc_worker->last.depth = 1;
		} else {
			shmalloc_record_stack(&shmalloc_worker->last);
		}
		__atomic_store_n(&shmalloc_worker->last_signal, signal, __ATOMIC_RELEASE);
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
	if (handling_signal) return;
	shmalloc_record_stack(&shmalloc_worker->last);
	shmalloc_worker->last_signal = 0;
}

// shmalloc_watch_deaths runs after the warm-up, so that it comes before the signal
// and exit handlers that libraries install when they start.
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
