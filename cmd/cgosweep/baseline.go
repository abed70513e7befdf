//go:build linux && cgo

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/safehandle/safehandle/internal/cgosweep"
)

// A baseline has this line, and then an entry for each finding.
const baselineHeader = "# cgosweep baseline 1: kind, function and source line of each known finding"

// entry has no line number or path, so it survives edits elsewhere in the file.
func entry(f cgosweep.Finding) string {
	return strings.TrimSpace(strings.Join([]string{f.Kind, f.Function, f.Source}, "\t"))
}

func readBaseline(path string) (entries []string, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w (-update makes a baseline)", err)
	}
	for line := range strings.Lines(string(text)) {
		entries = append(entries, strings.TrimSpace(line))
	}
	if len(entries) == 0 || entries[0] != baselineHeader {
		return nil, fmt.Errorf("%s is not a cgosweep baseline", path)
	}
	return entries[1:], nil
}

func writeBaseline(path string, findings []cgosweep.Finding) (entries []string, err error) {
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		if _, err := readBaseline(path); err != nil {
			return nil, err
		}
	}
	for _, f := range findings {
		entries = append(entries, entry(f))
	}
	slices.Sort(entries)
	return entries, os.WriteFile(path, []byte(strings.Join(slices.Concat([]string{baselineHeader}, entries, []string{""}), "\n")), 0o666)
}

// markKnown lets each entry excuse one finding, and returns how many are left.
func markKnown(findings []cgosweep.Finding, entries []string) (fresh int) {
	for i, f := range findings {
		if at := slices.Index(entries, entry(f)); at >= 0 {
			findings[i].Known, entries = true, slices.Delete(entries, at, at+1)
		} else {
			fresh++
		}
	}
	return fresh
}
