package clx_test

import (
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/safehandle/safehandle/clx"
)

func dereferenceNil() (recovered bool) {
	defer func() { recovered = recover() != nil }()
	var p *bool
	return *p
}

func TestSignalsDuringABuildReachGo(t *testing.T) {
	// The driver takes the handlers once, as it starts. An empty cache makes the build long.
	if !inChild(t, "POCL_CACHE_DIR="+t.TempDir()) {
		return
	}
	signals := []os.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM}
	received := make(chan os.Signal, 1)
	signal.Notify(received, signals...)
	c, _ := open(t)
	built := make(chan error, 1)
	go func() { built <- errOf(c.Build(kernelSource)) }()
	for i := 0; len(built) == 0 || i < len(signals); i++ {
		sent := signals[i%len(signals)]
		check(t, syscall.Kill(os.Getpid(), sent.(syscall.Signal)))
		select {
		case got := <-received:
			if got != sent {
				t.Fatalf("sent %v, got %v", sent, got)
			}
		case <-time.After(10 * time.Second):
			t.Fatalf("%v was lost", sent)
		}
		if !dereferenceNil() {
			t.Fatal("no panic")
		}
		time.Sleep(2 * time.Millisecond)
	}
	check(t, <-built)
}

func TestKernelSurvivesDivisionByZero(t *testing.T) {
	c, q := open(t)
	k := must(must(c.Build(`kernel void divide(global int *x) { x[0] /= x[1]; x[2] = 7; }`)).Kernel("divide"))
	x := must(clx.BufferFrom(c, []int32{1, 0, 0}))
	check(t, q.Run(k, clx.Global(1), x))
	wantSlice(t, read(q, x)[1:], 0, 7)
}
