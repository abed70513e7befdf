package clx

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	errorLine = regexp.MustCompile(`(?i)\berror\b ?:`)
	caretLine = regexp.MustCompile(`^[\s\d|~]*\^[~\s]*$`)

	// PoCL compiles a copy of the source, and of each header, under a random name.
	tempFolder = regexp.MustCompile(`[^\s=]*/(tempdir|tempfile)[^/\s:]*/`)
	tempSource = regexp.MustCompile(`[^\s=]*/tempfile[^/\s:]*`)
)

const maxErrors = 5

// shorten cuts a compiler's log to its first errors, with the lines that they point at.
func shorten(log string) string {
	lines := strings.Split(tempSource.ReplaceAllString(tempFolder.ReplaceAllString(log, ""), "source"), "\n")
	var kept, seen []string
	for i, line := range lines {
		if at := strings.Index(line, "failed to build the program, log: "); at >= 0 { // PoCL repeats itself
			_, line, _ = strings.Cut(line[at:], "log: ")
		}
		if !errorLine.MatchString(line) || slices.Contains(seen, line) {
			continue
		}
		if seen = append(seen, line); len(seen) > maxErrors {
			continue
		}
		if kept = append(kept, line); i+2 < len(lines) && caretLine.MatchString(lines[i+2]) {
			kept = append(kept, lines[i+1:i+3]...)
		}
	}
	more := len(seen) - maxErrors
	if seen == nil { // not a form that is known here
		kept, more = lines[:min(len(lines), 3*maxErrors)], len(lines)-3*maxErrors
	}
	if more > 0 {
		kept = append(kept, fmt.Sprintf("(and %d more; Error.Log has them all)", more))
	}
	return strings.Join(kept, "\n")
}
