//go:build linux && cgo

package heap

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	// A library may print "fatal error" too, but then either no traceback
	// follows, or one that starts with the signal that it raised.
	goPanic  = regexp.MustCompile(`(?m)^((?:panic|fatal error): .*)(?s:.*)^goroutine `)
	goSignal = regexp.MustCompile(`(?m)^SIG[A-Z]+: `)
	// goFrame matches a function, its file and its line.
	goFrame = regexp.MustCompile(`(?m)^(\S+)\(.*\)\n\t(.*):(\d+)`)
)

// panicIn returns the first line of the panic that ended a worker, if one did.
func panicIn(output string) string {
	if m := goPanic.FindStringSubmatch(output); m != nil && !goSignal.MatchString(output) {
		return strings.TrimSuffix(m[1], " [recovered, repanicked]")
	}
	return ""
}

// goroutinesIn returns the Go frames of each goroutine in a traceback, as a Stack has them.
func goroutinesIn(output string, symbols *Symbols) (list [][]Frame) {
	_, traceback, _ := strings.Cut(output, "\ngoroutine ")
	for text := range strings.SplitSeq(traceback, "\ngoroutine ") {
		var frames []Frame
		for _, m := range goFrame.FindAllStringSubmatch(text, -1) {
			if m[1] == "panic" {
				frames = nil // deferred calls are not the cause
			}
			line, _ := strconv.Atoi(m[3]) // it matched digits
			frames = append(frames, Frame{GoCode, m[1], m[2], line})
		}
		if frames = symbols.UserFrames(frames); len(frames) > 0 {
			list = append(list, frames)
		}
	}
	return list
}
