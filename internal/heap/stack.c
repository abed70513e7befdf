//go:build linux && cgo

// Finds the C and Go frames of a thread: at an allocation, a death or a hang.
//
// The C unwinder goes as far as the gateway, which is where runtime.asmcgocall
// calls C. Beside that return address the runtime keeps the goroutine and how deep
// its stack is. From there Go's frame pointers lead on. (The frame pointer that C
// was given will not do: a callback into Go may have moved the stack since.)

#include "native.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

// System libraries work on behalf of their caller, who takes the blame.
static const char *const system_names[] = {
	"ld-linux", "libc.so", "libm.so", "libpthread.so", "libdl.so", "linux-vdso",
	"libgcc_s.so", "libstdc++.so", "libc++.so", "libc++abi.so", "libasan.so",
};

OURS static uint64_t mix(uint64_t hash, uint64_t value) {
	hash = (hash ^ value) * 0x9E3779B97F4A7C15;
	return hash ^ hash >> 29;
}

OURS static const shmalloc_module *known_module(uintptr_t pc) {
	uint32_t count = __atomic_load_n(&shmalloc_current->state.modules, __ATOMIC_ACQUIRE);
	for (const shmalloc_module *m = shmalloc_current->modules; m < shmalloc_current->modules + count; m++) {
		if (m->start <= pc && pc < m->end) return m;
	}
	return NULL;
}

// note_module runs under the loader's lock, so only one thread adds at a time.
OURS static int note_module(struct dl_phdr_info *info, size_t size, void *unused) {
	uint32_t count = shmalloc_current->state.modules;
	uintptr_t start = 0, end = 0;
	for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
		if (segment->p_type != PT_LOAD) continue;
		if (end == 0) start = info->dlpi_addr + segment->p_vaddr;
		end = info->dlpi_addr + segment->p_vaddr + segment->p_memsz; // segments ascend
	}
	if (known_module(start) != NULL) return 0;
	if (count == SH_MODULES) return shmalloc_current->state.full = true;

	shmalloc_module *m = &shmalloc_current->modules[count];
	*m = (shmalloc_module){.start = start, .end = end, .bias = info->dlpi_addr, .program = count == 0};
	const char *name = basename(info->dlpi_name);
	for (const char *c = name; *c != '\0'; c++) m->id = mix(m->id, *c);
	for (size_t i = 0; i < COUNT(system_names); i++) {
		if (strncmp(name, system_names[i], strlen(system_names[i])) == 0) m->system = true, m->loader = i == 0;
	}
	if (!m->program && info->dlpi_name[0] != '/' && getcwd(m->path, sizeof m->path - 1) != NULL) strcat(m->path, "/");
	strncat(m->path, info->dlpi_name, sizeof m->path - strlen(m->path) - 1);
	__atomic_store_n(&shmalloc_current->state.modules, count + 1, __ATOMIC_RELEASE);
	return 0;
}

// shmalloc_module_at returns NULL for generated code.
OURS const shmalloc_module *shmalloc_module_at(const void *pc) {
	const shmalloc_module *m = known_module((uintptr_t)pc);
	if (m != NULL) return m;
	dl_iterate_phdr(note_module, NULL);
	return known_module((uintptr_t)pc);
}

OURS static bool in_program(const void *pc) { return shmalloc_module_at(pc) == shmalloc_current->modules; }

OURS static bool is_blameless(const char *pc) {
	extern char __start_safehandle_malloc[], __stop_safehandle_malloc[];
	const shmalloc_module *m = shmalloc_module_at(pc);
	return (__start_safehandle_malloc <= pc && pc < __stop_safehandle_malloc) || (m != NULL && m->system);
}

OURS static void push(shmalloc_stack *stack, const void *pc) {
	const shmalloc_module *m = shmalloc_module_at(pc);
	uint64_t offset = m ? (uintptr_t)pc - m->bias : 0, number = m ? m - shmalloc_current->modules + 1 : 0;
	stack->frames[stack->depth++] = number << SH_OFFSET_BITS | offset;
	stack->id = mix(mix(stack->id, m ? m->id : 0), offset);
}

// A trail is one unwinding of a C stack. Unwinding is slow, so trails are kept:
// one is good for as long as every return address is still where it was found.
enum { MAX_STEPS = 128 };
typedef struct {
	char *pc;
	char **slot; // where pc was found, if that is known
} step;
typedef struct trail {
	struct trail *next; // in its hash chain
	void *frame;
	uintptr_t *gateway; // the stack pointer there, or NULL on a thread that Go did not call
	bool direct;        // the gateway called C, not purego's assembly
	shmalloc_kind kind;
	shmalloc_stack stack; // its C frames
	int count;
	step steps[MAX_STEPS]; // a kept trail is cut after the last
} trail;

static char *gateway_pc;

typedef struct {
	trail *trail;
	char *frames[SH_C_FRAMES];
	int depth;
	char *last_pc;
	uintptr_t *last_sp, *last_fp;
} unwinding;

OURS static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *arg) {
	unwinding *u = arg;
	int interrupted;
	char *pc = (char *)_Unwind_GetIPInfo(context, &interrupted);
	if (pc == NULL) return _URC_END_OF_STACK;
	u->last_pc = pc;
	u->last_sp = (uintptr_t *)_Unwind_GetCFA(context);
#if defined(__x86_64__)
	u->last_fp = (uintptr_t *)_Unwind_GetGR(context, 6);
#endif
	trail *t = u->trail;
	if ((void *)u->last_sp > t->frame && t->count++ < MAX_STEPS) t->steps[t->count - 1] = (step){pc, (char **)u->last_sp - 1};

	if (!interrupted) pc--; // a return address may belong to the next function
	if (is_blameless(pc)) return _URC_NO_REASON;
	if (in_program(pc) && _Unwind_FindEnclosingFunction(pc + 1) == NULL) return _URC_END_OF_STACK; // Go has no unwind tables
	if (u->depth == SH_C_FRAMES) u->frames[SH_C_FRAMES - 2] = u->frames[--u->depth];
	u->frames[u->depth++] = pc;
	return _URC_NO_REASON;
}

// kind_of tells cgo's and the runtime's allocations by their names.
OURS static shmalloc_kind kind_of(const trail *t, const unwinding *u) {
	// These have at most a tail call into libc, as x_cgo_setenv does.
	if (u->depth == 0) return t->gateway != NULL && !t->direct ? SH_FALLIBLE : SH_RUNTIME;
	Dl_info info;
	if (u->depth > 1 || !in_program(u->frames[0]) || !dladdr(u->frames[0], &info) || info.dli_sname == NULL) return SH_FALLIBLE;
	if (fnmatch("x_cgo_*", info.dli_sname, 0) == 0) return SH_RUNTIME;
	return fnmatch("_cgo_*_Cfunc__Cmalloc", info.dli_sname, 0) == 0 ? SH_FATAL : SH_FALLIBLE;
}

OURS static unwinding unwind(trail *t, void *frame) {
	memset(t, 0, offsetof(trail, steps));
	t->frame = frame;
	unwinding u = {.trail = t};
	_Unwind_Backtrace(add_frame, &u);
	for (int i = 0; i < u.depth; i++) push(&t->stack, u.frames[i]);
	t->stack.c_depth = u.depth;
	if (u.last_pc == gateway_pc) {
		t->gateway = u.last_sp;
		t->direct = true;
	} else if (in_program(u.last_pc) && (uintptr_t)u.last_fp - (uintptr_t)u.last_sp < 4096 && (char *)u.last_fp[1] == gateway_pc) {
		t->gateway = u.last_fp + 2;
	}
	return u;
}

OURS static void add_go_frames(shmalloc_stack *stack, const uintptr_t *gateway) {
#if defined(__x86_64__)
	enum { DEPTH, G, SP_TO_FP = 0 };
#else
	enum { G, DEPTH, SP_TO_FP = -1 };
#endif
#if defined(__x86_64__) || defined(__aarch64__)
	if (gateway == NULL) return;
	uintptr_t *top = ((uintptr_t **)gateway[G])[1]; // a goroutine starts with its stack's bounds
	uintptr_t *fp = (uintptr_t *)((char *)top - gateway[DEPTH]) + SP_TO_FP;
	for (int n = 0; n < SH_GO_FRAMES && fp + 2 <= top && known_module(fp[1]) != NULL; n++) {
		push(stack, (char *)fp[1] - 1);
		if ((uintptr_t *)fp[0] <= fp) break;
		fp = (uintptr_t *)fp[0];
	}
#endif
}

// shmalloc_record_stack is for deaths and hangs. The unwinder would crash on the
// frame of a bad function pointer, so the caller of one stands alone.
OURS void shmalloc_record_stack(shmalloc_stack *stack, void *wild_caller) {
	bool was_busy = shmalloc_busy;
	shmalloc_busy = true;
	*stack = (shmalloc_stack){0};
	if (wild_caller != NULL) {
		push(stack, wild_caller);
		stack->c_depth = 1;
	} else {
		trail t;
		unwind(&t, NULL);
		*stack = t.stack;
		add_go_frames(stack, t.gateway);
	}
	shmalloc_busy = was_busy;
}

enum { TRAIL_BYTES = 64 << 20, BUCKETS = 1 << 12 };
static trail *trails[BUCKETS];
static char *trail_memory;
static size_t trail_bytes;

OURS void shmalloc_prepare_stacks(void) {
	trail t;
	gateway_pc = unwind(&t, NULL).last_pc;
	trail_memory = shmalloc_reserve(TRAIL_BYTES);
}

OURS static bool holds(const trail *t, void *frame) {
	if (t->frame != frame || t->count == 0 || t->count > MAX_STEPS) return false;
	for (const step *s = t->steps; s < t->steps + t->count; s++) {
		if (*s->slot != s->pc) return false;
	}
	return true;
}

// follow finds the trail of the allocator call that has the given frame.
OURS static void follow(trail *t, void *caller, void *frame) {
	trail **chain = &trails[mix((uintptr_t)frame, (uintptr_t)caller) % BUCKETS];
	shmalloc_lock();
	const trail *known = *chain;
	while (known != NULL && !holds(known, frame)) known = known->next;
	if (known != NULL) memcpy(t, known, offsetof(trail, steps));
	shmalloc_unlock();
	if (known != NULL) return;

	// The loader takes its own locks, and frees memory while it holds them.
	unwinding u = unwind(t, frame);
	t->kind = kind_of(t, &u);
	if (!holds(t, frame)) return; // not every machine keeps return addresses there

	size_t bytes = offsetof(trail, steps) + t->count * sizeof(step);
	shmalloc_lock();
	if (trail_bytes + bytes > TRAIL_BYTES) memset(trails, 0, sizeof trails), trail_bytes = 0;
	t->next = *chain;
	*chain = memcpy(trail_memory + trail_bytes, t, bytes);
	trail_bytes += bytes;
	shmalloc_unlock();
}

OURS static uint32_t intern(const shmalloc_stack *stack, shmalloc_kind kind) {
	static uint32_t buckets[1 << 15];
	shmalloc_site *sites = shmalloc_current->sites;
	shmalloc_lock();
	uint32_t *link = &buckets[stack->id % COUNT(buckets)];
	while (*link != 0 && sites[*link].stack.id != stack->id) link = &sites[*link].next;
	if (*link == 0 && shmalloc_current->state.sites + 1 < SH_SITES) {
		sites[shmalloc_current->state.sites + 1] = (shmalloc_site){.stack = *stack, .kind = kind};
		*link = ++shmalloc_current->state.sites;
	}
	uint32_t site = *link;
	if (site == 0) shmalloc_current->state.full = true;
	shmalloc_unlock();
	return site;
}

// shmalloc_site_of returns the site of an allocator call, or 0 if the call is the
// loader's. Unless whole is set, a shared library's site may be its first frame alone.
OURS uint32_t shmalloc_site_of(void *caller, void *frame, bool whole) {
	shmalloc_busy = true;
	trail t;
	const char *pc = (char *)caller - 1;
	const shmalloc_module *m = shmalloc_module_at(pc);
	if (m != NULL && m->loader) {
		shmalloc_busy = false;
		return 0;
	}
	if (!whole && m != NULL && !m->system && !m->program) {
		t.kind = SH_FALLIBLE;
		t.stack = (shmalloc_stack){.c_depth = 1};
		push(&t.stack, pc);
	} else {
		follow(&t, caller, frame);
		add_go_frames(&t.stack, t.gateway);
	}
	shmalloc_busy = false;
	return intern(&t.stack, t.kind);
}

OURS bool shmalloc_in_program(uint32_t site) {
	return site != 0 && shmalloc_current->sites[site].stack.frames[0] >> SH_OFFSET_BITS == 1;
}
