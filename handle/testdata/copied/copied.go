// Package copied has a mistake that go vet must report.
package copied

import "github.com/safehandle/safehandle/handle"

func closeCopy(h *handle.Owned[int]) error {
	twin := *h
	return twin.Close()
}
