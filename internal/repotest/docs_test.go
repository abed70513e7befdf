package repotest

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const root = "../.."

// read returns the files with the suffix, except in folders that go test ./... does not build.
func read(t *testing.T, suffix string) map[string]string {
	files := map[string]string{}
	err := filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err == nil && (d.Name() == "testdata" || d.Name() == "build" || d.Name() == ".git") && d.IsDir() {
			return fs.SkipDir
		}
		if err == nil && strings.HasSuffix(path, suffix) {
			var text []byte
			text, err = os.ReadFile(path)
			files[path] = string(text)
		}
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("%d files end in %s: %v", len(files), suffix, err)
	}
	return files
}

var indentation = regexp.MustCompile(`(?m)^[ \t]+`)

func allCode(t *testing.T) string {
	var code strings.Builder
	for _, text := range read(t, ".go") {
		code.WriteString("\n" + indentation.ReplaceAllString(text, ""))
	}
	return code.String()
}

// eachMatch calls f with the first group of each match in the manual.
func eachMatch(t *testing.T, pattern string, f func(page, match string)) {
	found := false
	for page, text := range read(t, ".md") {
		for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			found = true
			f(page, m[1])
		}
	}
	if !found {
		t.Errorf("nothing matches %s", pattern)
	}
}

func TestEverySnippetIsCompiled(t *testing.T) {
	code := allCode(t)
	eachMatch(t, "(?s)```go\n(.*?)[ \t]*```", func(page, snippet string) {
		if !strings.Contains(code, "\n"+indentation.ReplaceAllString(snippet, "")) {
			t.Errorf("%s: no Go file has these lines:\n%s", page, snippet)
		}
	})
}

func TestEveryTestThatTheManualNamesExists(t *testing.T) {
	code := allCode(t)
	eachMatch(t, "`((?:Test|Fuzz)[A-Z]\\w*)`", func(page, name string) {
		if !strings.Contains(code, "\nfunc "+name+"(") {
			t.Errorf("%s: there is no %s", page, name)
		}
	})
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	eachMatch(t, `\]\(([\w./-]+(?:\.md|\.svg|/[\w.-]*))[#)]`, func(page, link string) {
		if _, err := os.Stat(filepath.Join(filepath.Dir(page), link)); err != nil {
			t.Errorf("%s: %v", page, err)
		}
	})
}
