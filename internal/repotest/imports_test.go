package repotest

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestImportsRunOneWay(t *testing.T) {
	const testOnly = `^testing$|rapid|gofuzz|/fuzz|x/tools|handlecheck`
	for pkg, forbidden := range map[string]string{
		"handle": `^runtime/cgo$|^testing$|^[^/]*\.(?:org|net|com/[^a])|safehandle/(?:hdf5x|clx|fuzz|internal)`,
		"hdf5x":  testOnly + `|/clx`,
		"clx":    testOnly + `|/hdf5x`,
		"fuzz":   `^runtime/cgo$|/hdf5x|/clx|x/tools`,
	} {
		list := exec.Command("go", "list", "-deps", "./"+pkg)
		list.Dir = root
		out, err := list.Output()
		if err != nil {
			t.Fatalf("go list %s: %v", pkg, err)
		}
		for _, dep := range strings.Fields(string(out)) {
			if regexp.MustCompile(forbidden).MatchString(dep) {
				t.Errorf("%s imports %s", pkg, dep)
			}
		}
	}
}
