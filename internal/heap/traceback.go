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
	// goFrame matches a function, its arguments, its file and its line.
	goFrame = regexp.MustCompile(`(?m)^(\S+)\((.*)\)\n\t(.*):(\d+)`)
)

// panicIn returns the first line of the panic that ended a worker, if one did.
func panicIn(output string) string {
	if m := goPanic.FindStringSubmatch(output); m != nil && !goSignal.MatchString(output) {
		return strings.TrimSuffix(m[1], " [recovered, repanicked]")
	}
	return ""
}

// A Goroutine is one of those in a traceback.
type Goroutine struct {
	Frames    []Frame          // as in a Stack
	Arguments map[Frame]string // as Go prints them
}

func goroutinesIn(output string, symbols *Symbols) (list []Goroutine) {
	_, traceback, _ := strings.Cut(output, "\ngoroutine ")
	for text := range strings.SplitSeq(traceback, "\ngoroutine ") {
		g := Goroutine{Arguments: map[Frame]string{}}
		for _, m := range goFrame.FindAllStringSubmatch(text, -1) {
			if m[1] == "panic" {
				g.Frames = nil // deferred calls are not the cause
			}
			line, _ := strconv.Atoi(m[4]) // it matched digits
			f := Frame{GoCode, m[1], m[3], line}
			g.Frames, g.Arguments[f] = append(g.Frames, f), m[2]
		}
		if g.Frames = symbols.UserFrames(g.Frames); len(g.Frames) > 0 {
			list = append(list, g)
		}
	}
	return list
}
