// Package crashy is a C library that dies in several ways, to prove that a
// Machine survives each. Its tests run themselves as a user would.
package crashy

/*
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int *volatile nowhere;

static void segfault(void) { *nowhere = 1; }
static void give_up(void) { fputs("libcrashy: corrupt table\n", stderr); abort(); }
static void hang(void) { for (;;) pause(); }

static void stall(int microseconds) {
	pid_t child = vfork(); // holds this thread until the child exits
	if (child == 0) usleep(microseconds), _exit(0);
	waitpid(child, NULL, 0);
}

static void *segfault_later(void *unused) { segfault(); return unused; }
static void segfault_on_a_thread(void) {
	pthread_t thread;
	pthread_create(&thread, NULL, segfault_later, NULL);
	pthread_join(thread, NULL);
}
*/
import "C"

import "time"

// Stall keeps the caller from running for d, as a busy machine would.
func Stall(d time.Duration) { C.stall(C.int(d.Microseconds())) }

// Die does so in the way that is named, and otherwise returns.
func Die(how string) {
	switch how {
	case "segfault":
		C.segfault() // here: segfault
	case "abort":
		C.give_up() // here: abort
	case "hang":
		C.hang() // here: hang
	case "thread":
		C.segfault_on_a_thread()
	case "exit":
		C.exit(0)
	}
}
