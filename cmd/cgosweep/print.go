//go:build linux && cgo

package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/safehandle/safehandle/internal/cgosweep"
)

// libraryShown is how many of the libraries' own troubles the text has. JSON has all.
const libraryShown = 5

// printReport prints whole stacks and the tests' output if full is set.
func printReport(w io.Writer, r *cgosweep.Report, full bool) {
	known := 0
	for _, f := range r.Findings {
		if f.Known {
			known++
			continue
		}
		fmt.Fprintf(w, "%s:%d: %s\n\n", f.File, f.Line, describe(f, full))
	}
	if len(r.Library) > 0 {
		fmt.Fprint(w, "In C libraries, and not traced to the Go code (-strict makes these findings):\n\n")
	}
	for i, f := range r.Library {
		if i == libraryShown && !full {
			fmt.Fprintf(w, "  and %d more, which -json lists\n\n", len(r.Library)-i)
			break
		}
		fmt.Fprintf(w, "  %s\n\n", describe(f, full))
	}

	for _, p := range r.Packages {
		swept := fmt.Sprintf("%s, %s, %s", plural(p.Tests, "test"), plural(p.Sites, "allocation site"), plural(p.Faults, "fault"))
		fmt.Fprintf(w, "%s: %s\n", p.Package, indent(cmp.Or(p.Error, p.Skipped, swept)))
		for _, note := range p.Notes {
			fmt.Fprintf(w, "    %s\n", note)
		}
	}
	if r.TestsLeft+r.FaultsLeft > 0 {
		fmt.Fprintf(w, "stopped early, with %s and %s not yet tried\n", plural(r.TestsLeft, "test"), plural(r.FaultsLeft, "fault"))
	}
	fmt.Fprint(w, plural(len(r.Findings)-known, "finding"))
	if known > 0 {
		fmt.Fprintf(w, ", and %d in the baseline,", known)
	}
	fmt.Fprintf(w, " in %.1fs\n", r.Seconds)
}

func describe(f cgosweep.Finding, full bool) string {
	lines := []string{f.Kind + ": " + f.Message}
	if strings.HasPrefix(f.Message, f.Kind) {
		lines[0] = f.Message
	}
	for _, s := range f.Stacks {
		text := s.Brief
		if full {
			text = indent("\n" + strings.Join(s.Frames, "\n"))
		}
		lines = append(lines, s.Role+": "+text)
	}
	// The stacks say what a traceback would.
	if output, _, _ := strings.Cut(f.Output, "\ngoroutine "); full {
		lines = append(lines, "output: "+indent("\n"+strings.TrimSpace(output)))
	}
	return strings.ReplaceAll(indent(strings.Join(append(lines, "replay: "+f.Replay), "\n")), " \n", "\n")
}

func indent(text string) string { return strings.ReplaceAll(text, "\n", "\n    ") }

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// GitHub's escapes, for the text of a workflow command and for its properties.
var (
	escapeText     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A").Replace
	escapeProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C").Replace
)

// printAnnotations marks each new finding's line. GitHub wants paths from the repository's root.
func printAnnotations(w io.Writer, findings []cgosweep.Finding) {
	for _, f := range findings {
		if f.Known {
			continue
		}
		file, _ := filepath.Abs(f.File) // the current folder was found before
		if file, _ = filepath.Rel(os.Getenv("GITHUB_WORKSPACE"), file); !filepath.IsLocal(file) {
			file = f.File
		}
		fmt.Fprintf(w, "::error file=%s,line=%d,title=%s::%s\n", escapeProperty(file), f.Line, escapeProperty("cgosweep: "+f.Kind), escapeText(describe(f, false)))
	}
}
