// Package memlimit finds how much memory the process can use.
package memlimit

import "sync"

// Bytes returns the machine's memory or, if that is less, the tightest limit of
// the control groups that enclose the process. It looks only once.
func Bytes() int64 { return limit() }

var limit = sync.OnceValue(lookUp)
