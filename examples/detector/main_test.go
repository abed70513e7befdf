package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const frames = 40

func TestWatcherSeesEveryFrameOfAnotherProcess(t *testing.T) {
	if path := os.Getenv("DETECTOR_LOG"); path != "" {
		if err := logFrames(os.Stdout, path, 1<<30, time.Millisecond); err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "frames.h5")
	logger := exec.Command(os.Args[0], "-test.run="+t.Name())
	logger.Env = append(os.Environ(), "DETECTOR_LOG="+path)
	progress, err := logger.StdoutPipe()
	if err == nil {
		err = logger.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer logger.Wait()         //nolint:errcheck // only cleaning up
	defer logger.Process.Kill() //nolint:errcheck // only cleaning up
	if line, err := bufio.NewReader(progress).ReadString('\n'); line != "logged frame 0\n" {
		t.Fatalf("the logger says %q, %v", line, err)
	}

	var got, want strings.Builder
	if err := watch(&got, path, frames, time.Millisecond); err != nil {
		t.Fatal(err)
	}
	for n := range frames {
		fmt.Fprintf(&want, "frame %d peaks at %d\n", n, 100+n)
	}
	if !strings.HasPrefix(got.String(), want.String()) {
		t.Errorf("the watcher says:\n%s", &got)
	}
}
