#include <stdlib.h>

void free_list(char **list, int n) {
	for (int i = 0; i < n; i++) free(list[i]);
	free(list);
}

// It forgets the earlier items, which shows only when a later one fails.
char **new_list(int n) {
	char **list = calloc(n, sizeof *list);
	for (int i = 0; list != NULL && i < n; i++) {
		if ((list[i] = malloc(8)) == NULL) return free(list), NULL;
	}
	return list;
}

int *new_number(void) {
	int *volatile number = malloc(sizeof *number);
	*number = 1;
	return number;
}

void *wait_for_memory(void) {
	void *volatile block = malloc(1);
	while (block == NULL) continue;
	return block;
}
