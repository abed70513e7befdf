package cl

import (
	"syscall"
	"testing"
)

// This must be the first test to list devices, since a driver starts only once.
func TestGoKeepsItsSignalsWhileTheDriverStarts(t *testing.T) {
	platforms, err := Platforms()
	if err != nil {
		t.Fatal(err)
	}
	defer guardSignals()()
	for _, p := range platforms {
		if _, err := enumerate[uintptr](getDeviceIDs, p, DEVICE_TYPE_ALL); err != nil {
			t.Fatal(err)
		}
	}
	goHandler := swapAction(syscall.SIGURG, nil).handler
	for _, sig := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGTERM, syscall.SIGSEGV} {
		if swapAction(sig, nil).handler != goHandler {
			t.Errorf("the driver took %q", sig)
		}
	}
}
