package h5

// #include "batch.h"
import "C"

import "github.com/safehandle/safehandle/handle/fault"

var current C.batch_t

// batch runs a C function that silences the thread and makes the calls named by
// steps. A fault is injected inside it, so that its own error path runs.
func batch(steps []fault.Site, f func(*C.batch_t)) (int, error) {
	current = C.batch_t{}
	var injected error
	for i := 0; fault.Armed() && i < len(steps) && injected == nil; i++ {
		if injected = steps[i].Point(); injected != nil {
			current.fault = C.int(i + 1)
		}
	}
	f(&current)
	result := int(current.result)
	arguments, silent = arguments[:0], true
	switch {
	case injected != nil:
		return result, failure(steps[current.fault-1].Name, injected)
	case current.failed != 0:
		return result, failure(steps[current.failed-1].Name, nil)
	}
	return result, nil
}
