package owned

import "github.com/safehandle/safehandle/handle"

func onPurpose() {
	handle.Own(3, release) //handlecheck:ignore the backstop is under test
	handle.Own(3, release) // want `discarded`

	//handlecheck:ignore the backstop is under test
	handle.Own(3, release)
	handle.Own(3, release) // want `discarded`

	/* want `want //handlecheck:ignore and a reason` */ //handlecheck:ignore
	handle.Own(3, release)                              // want `discarded`
}

// wholeFunction is covered from end to end.
//
//handlecheck:ignore every misuse here is deliberate
func wholeFunction(h *fd) {
	handle.Own(3, release)
	h.Close()
	h.Use(work)
}
