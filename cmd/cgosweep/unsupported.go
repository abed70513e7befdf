//go:build !linux || !cgo

package main

import (
	"fmt"
	"os"
)

func main() {
	fmt.Fprintln(os.Stderr, "cgosweep: needs Linux, and to be installed with cgo and a C compiler")
	os.Exit(2)
}
