package fuzz

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	errDied = errors.New("the process died")
	errHung = fmt.Errorf("%w of a hang", errDied)
)

// autopsy says how and where a scout died, from what it wrote last.
func autopsy(last progress, output, status string, limit time.Duration) error {
	var f *Finding
	if last.Hung != "" {
		f = &Finding{What: fmt.Sprintf("hang: no return within %v (see fuzz.StepTimeout)", limit), frames: culprit(last.Hung), cause: errHung}
	} else {
		what := strings.Join(append([]string{"crash: the process ended (" + status + ")"}, lastWords(output)...), "\n")
		f = &Finding{What: what, frames: culprit(output), cause: errDied}
	}
	if last.Ending {
		return &stepError{last.Line, atTheEnd(f)}
	}
	return &stepError{last.Line, f}
}

var (
	stacksBegin = regexp.MustCompile(`(?m)^(goroutine \d+ .*|runtime stack):$`)
	headline    = regexp.MustCompile(`^(SIG[A-Z]+: |fatal error: |panic: |==\d+==ERROR)`)
	dumpedCall  = regexp.MustCompile(`(?m)^(\S+)\([^()]*\)\n\t(.+):(\d+)`)
)

// lastWords returns the few lines around the announcement of a crash. Those
// before it may be the C library's own account.
func lastWords(output string) []string {
	const before, most = 3, 10
	lines := strings.Split(stacksBegin.Split(output, 2)[0], "\n")
	lines = slices.DeleteFunc(lines, func(l string) bool { return strings.TrimSpace(l) == "" })
	start := len(lines) - most
	if i := slices.IndexFunc(lines, headline.MatchString); i >= 0 {
		start = i - before
	}
	lines = lines[max(start, 0):]
	return lines[:min(most, len(lines))]
}

// culprit picks a stack from a dump of all goroutines. The runtime prints the
// one that crashed first. If that is not running the code under test, the best
// lead is the one that runs the sequence.
func culprit(dump string) []frame {
	first := true
	for _, goroutine := range strings.Split("\n"+dump, "\ngoroutine ")[1:] {
		var frames []frame
		for _, m := range dumpedCall.FindAllStringSubmatch(goroutine, -1) {
			line, _ := strconv.Atoi(m[3]) // digits
			frames = append(frames, frame{m[1], m[2], line})
		}
		runsSequence := slices.ContainsFunc(frames, func(f frame) bool { return f.in(ownDir) })
		if calls := underTest(frames); len(calls) > 0 && (first || runsSequence) {
			return calls
		}
		first = first && strings.HasPrefix(goroutine, "0 ") // a thread's system stack
	}
	return nil
}
