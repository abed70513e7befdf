//go:build linux && cgo

package malloc_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The module in testdata/outside uses cgo and nothing else of this library's.
func TestOutsideModuleFailsAndReplays(t *testing.T) {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/outside")); err != nil {
		t.Fatal(err)
	}
	shell := func(command string) (string, error) {
		cmd := exec.Command("sh", "-c", command, "sh", root)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	if out, err := shell(`go mod init example.com/outside && go work init . "$1"`); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	out, err := shell("go test")
	replay := regexp.MustCompile(`replay: (.*)`).FindStringSubmatch(out)
	if err == nil || replay == nil || !strings.Contains(out, "2 allocations, 2 runs") {
		t.Fatalf("want a failed sweep with a replay command, got %v\n%s", err, out)
	}
	out, err = shell(replay[1])
	if err == nil || !strings.Contains(out, "2 allocations, 1 run ") || !strings.Contains(out, "leak of memory from pair_new") {
		t.Errorf("%s: want the one leak again, got %v\n%s", replay[1], err, out)
	}
}
