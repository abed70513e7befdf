//go:build linux && cgo

// A library that crashes may only have been given a bad argument. To find out,
// the run is repeated with a breakpoint on the function through which it was entered.

#include "native.h"

#if defined(__x86_64__)

#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

// The sanitizer, and not our table, knows its freed blocks.
#ifdef SH_ASAN
#include <sanitizer/asan_interface.h>
#define FREED_BY_SANITIZER(address) (__asan_get_free_stack((void *)(address), &(void *){0}, 1, &(int){0}) > 0)
#else
#define FREED_BY_SANITIZER(address) false
#endif

enum { BREAKPOINT = 0xCC, SINGLE_STEP = 0x100 };

// Looking through all blocks is slow, and the first calls show what is usual.
enum { CALLS_EXAMINED = 1000 };

static const int argument_registers[] = {REG_RDI, REG_RSI, REG_RDX, REG_RCX, REG_R8};

static volatile unsigned char *entry;
static unsigned char first_byte;
static __thread uintptr_t arguments[COUNT(argument_registers)]; // of this thread's last call
static __thread int64_t called_at;                              // the serial number then
static __thread uint8_t freed_then;                             // by the sanitizer's account
static __thread bool called, stepping;

OURS void shmalloc_start_watch(void) {
	const shmalloc_plan *plan = &shmalloc_current->plan;
	if (plan->watch_offset == 0 || entry != NULL) return;
	shmalloc_module_at(NULL); // notes every library
	for (uint32_t i = 0; i < shmalloc_current->state.modules; i++) {
		const shmalloc_module *m = &shmalloc_current->modules[i];
		if (m->id != plan->watch_module) continue;
		unsigned char *function = _Unwind_FindEnclosingFunction((char *)m->bias + plan->watch_offset + 1);
		void *page = (void *)((uintptr_t)function & -(uintptr_t)getpagesize());
		if (function == NULL || mprotect(page, 1, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) return;
		entry = function;
		first_byte = *entry;
		*entry = BREAKPOINT;
		return;
	}
}

// shmalloc_on_trap reports whether the trap was ours. It notes the arguments,
// steps over the real instruction, and puts the breakpoint back.
OURS bool shmalloc_on_trap(ucontext_t *context) {
	greg_t *registers = context->uc_mcontext.gregs;
	if (stepping) {
		stepping = false;
		registers[REG_EFL] &= ~SINGLE_STEP;
		*entry = BREAKPOINT;
		return true;
	}
	if (entry == NULL || registers[REG_RIP] != (greg_t)entry + 1) return false;

	shmalloc_state *state = &shmalloc_current->state;
	bool examine = state->watched_calls++ < CALLS_EXAMINED && shmalloc_current->plan.spare;
	freed_then = 0;
	for (size_t i = 0; i < COUNT(arguments); i++) {
		arguments[i] = registers[argument_registers[i]];
		freed_then |= FREED_BY_SANITIZER(arguments[i]) << i;
		const shmalloc_block *b = examine ? shmalloc_block_around(arguments[i]) : NULL;
		if (b != NULL && !b->freed) state->live_args |= 1 << i;
	}
	called_at = shmalloc_serial();
	called = stepping = true;
	*entry = first_byte;
	registers[REG_RIP] = (greg_t)entry;
	registers[REG_EFL] |= SINGLE_STEP;
	return true;
}

// The sanitizer writes a small number over the first word of a block that it frees.
// Code that takes that word for a pointer crashes near NULL, though it had no NULL.
OURS bool shmalloc_read_from_freed_argument(uintptr_t address) {
	for (size_t i = 0; i < COUNT(arguments); i++) {
		uintptr_t word = freed_then >> i & 1 ? *(uintptr_t *)arguments[i] : 0;
		if (word != 0 && word <= address) return true;
	}
	return false;
}

// shmalloc_judge_arguments runs on the thread that crashed.
OURS void shmalloc_judge_arguments(void) {
	shmalloc_state *state = &shmalloc_current->state;
	state->freed_args = freed_then;
	for (size_t i = 0; called && i < COUNT(arguments); i++) {
		if (arguments[i] < SH_NULL_PAGES) state->null_args |= 1 << i;
		const shmalloc_block *b = shmalloc_block_around(arguments[i]);
		// The call that crashed may have freed the block itself.
		if (b == NULL || !b->freed || b->serial > called_at || state->freed_args != 0) continue;
		state->freed_args = 1 << i;
		if (state->misuse == SH_NO_MISUSE) state->allocated = b->site, state->freed = b->freed_at;
	}
}

#else

void shmalloc_start_watch(void) {}
bool shmalloc_on_trap(ucontext_t *context) { return false; }
bool shmalloc_read_from_freed_argument(uintptr_t address) { return false; }
void shmalloc_judge_arguments(void) {}

#endif
