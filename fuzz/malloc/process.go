//go:build linux && cgo

package malloc

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/internal/heap"
	"github.com/safehandle/safehandle/internal/replay"
)

// startDir is where the test binary started: a test may have left it since.
var startDir, _ = os.Getwd()

// withServer starts the test binary as a server whose workers run t again, and
// stops it when use returns.
func withServer(t testing.TB, env []string, use func(*heap.Server) error) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, workerFlags(t)...)
	cmd.Dir = startDir
	cmd.Env = append(append(cmd.Environ(), testEnv+"="+t.Name()), env...)
	return heap.Serve(cmd, heap.Self(), use)
}

// workerFlags selects t alone, and passes on -short and the test package's own flags.
func workerFlags(t testing.TB) []string {
	// Without -v, what a test logs is printed only if it ends.
	flags := []string{"-test.run=" + replay.Pattern(t.Name()), "-test.v"}
	flag.Visit(func(f *flag.Flag) {
		if f.Name == "test.short" || !strings.HasPrefix(f.Name, "test.") {
			flags = append(flags, fmt.Sprintf("-%s=%s", f.Name, f.Value))
		}
	})
	return flags
}
