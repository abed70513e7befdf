// Handlecheck reports handles that are never closed, uses after Close, and
// borrowed values that escape their callbacks.
//
//	go build -o handlecheck github.com/safehandle/safehandle/cmd/handlecheck
//	go vet -vettool=./handlecheck ./...
//
// It also runs by itself, as "handlecheck ./...". Package
// [github.com/safehandle/safehandle/handlecheck] describes the checks.
package main

import (
	"golang.org/x/tools/go/analysis/singlechecker"

	"github.com/safehandle/safehandle/handlecheck"
)

func main() { singlechecker.Main(handlecheck.Analyzer) }
