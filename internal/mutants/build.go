package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A form is the text that goes around a clean-up, to switch it off. It adds no
// line, so the tests' reports keep their line numbers.
type form struct{ before, after string }

var (
	statement = form{"func() { if !mutated(%d) { ", " } }()"}
	postponed = form{"if !mutated(%d) { ", " }"}
	usesError = form{"func() error { if mutated(%d) { return nil }; return ", " }()"}
)

const (
	mutantEnv   = "SAFEHANDLE_MUTANT" // the clean-up to switch off; without it, each says when it is reached
	reachedMark = "mutants: reached "
)

// switchSource is added to each package that has a clean-up.
const switchSource = `package %s

import mutantsOS "os"
import mutantsStrconv "strconv"

func mutated(id int) bool {
	chosen := mutantsOS.Getenv("` + mutantEnv + `")
	if chosen == "" {
		mutantsOS.Stderr.WriteString("` + reachedMark + `" + mutantsStrconv.Itoa(id) + "\n")
	}
	return chosen == mutantsStrconv.Itoa(id)
}
`

// buildTests builds the tests of pkg in dir, with a switch around each clean-up.
func buildTests(dir, pkg string, cleanups []cleanup) (*testBinary, error) {
	sources, err := addSwitches(cleanups)
	if err != nil {
		return nil, err
	}
	var overlay struct{ Replace map[string]string }
	overlay.Replace = make(map[string]string)
	for file, source := range sources {
		overlay.Replace[file] = filepath.Join(dir, fmt.Sprint(len(overlay.Replace), ".go"))
		if err := os.WriteFile(overlay.Replace[file], source, 0o600); err != nil {
			return nil, err
		}
	}
	text, err := json.Marshal(overlay)
	if err != nil {
		return nil, err
	}
	overlayFile, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "test")
	if err := os.WriteFile(overlayFile, text, 0o600); err != nil {
		return nil, err
	}
	if _, err := goCommand("test", "-c", "-vet=off", "-ldflags=-w", "-overlay", overlayFile, "-o", binary, pkg); err != nil {
		return nil, err
	}
	home, err := goCommand("list", "-f", "{{.Dir}}", pkg)
	return &testBinary{path: binary, home: home, temp: dir, passesAlone: map[reach]bool{}}, err
}

func goCommand(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(out)), nil
}

// addSwitches returns the new text of each file.
func addSwitches(cleanups []cleanup) (map[string][]byte, error) {
	type insertion struct {
		offset int
		text   string
	}
	sources, insertions := make(map[string][]byte), make(map[string][]insertion)
	for id, c := range cleanups {
		sources[filepath.Join(filepath.Dir(c.file), "mutated.go")] = fmt.Appendf(nil, switchSource, c.pkg)
		insertions[c.file] = append(insertions[c.file], insertion{c.start, fmt.Sprintf(c.form.before, id)}, insertion{c.end, c.form.after})
	}
	for file, all := range insertions {
		source, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		slices.SortStableFunc(all, func(a, b insertion) int { return cmp.Compare(a.offset, b.offset) })
		for _, in := range slices.Backward(all) {
			source = slices.Insert(source, in.offset, []byte(in.text)...)
		}
		sources[file] = source
	}
	return sources, nil
}
