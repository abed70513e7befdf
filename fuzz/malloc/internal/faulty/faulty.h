// Unless it says otherwise, each function returns 0, or -1 if memory ran out.
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

int sound_array(int n);
int sound_every_allocator(void);
int sound_cache(void);
int sound_on_thread(void);
int sound_operators(void);

int leaky_array(int n);
int bad_free_array(int n);
int leaky_realloc(void);
int leaky_fopen(void);
int always_leaks(void);
int double_free(void);
int interior_free(void);
int mismatched_delete(void);
int mismatched_free(void);
int unchecked_null(void);
int unchecked_in_error_path(void);
int uncaught_bad_alloc(void);
int null_callback(void);
int spins(void);
int exits(void);
int sum_to(int n); // the sum, or 0 if memory ran out

enum { PADDING_CLEARED, PADDING_HEAP, PADDING_REALLOC, PADDING_STACK, PADDING_FREED };
int write_sample(const char *path, int how);

void *find_function(const char *path, const char *name); // NULL if there is none
int call_function(void *function);
intptr_t call_with(void *function, intptr_t a, intptr_t b);
intptr_t new_then_add(void *new_counter, void *add);

int after_callback(void); // calls Go, which moves its stack, and then leaks

#ifdef __cplusplus
}
#endif
