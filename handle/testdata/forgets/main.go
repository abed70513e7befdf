// Command forgets leaks a handle, with no code to turn origins on.
package main

import "github.com/safehandle/safehandle/handle"

func release(int) error { return nil }

func forget() { handle.Own(1, release) }

func main() {
	forget()
	handle.Collect()
}
