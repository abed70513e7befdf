//go:build linux && cgo

package main

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/safehandle/safehandle/internal/cgosweep"
)

// A meter shows progress: on one line of a terminal, or now and then in a log.
type meter struct {
	out      *os.File
	terminal bool
	stage    string
	shown    time.Time
}

func newMeter(out *os.File) *meter {
	_, err := unix.IoctlGetTermios(int(out.Fd()), unix.TCGETS)
	return &meter{out: out, terminal: err == nil}
}

func (m *meter) show(p cgosweep.Progress) {
	interval, end := 10*time.Second, "\n"
	if m.terminal {
		interval, end = 100*time.Millisecond, ""
	}
	if p.Stage == m.stage && time.Since(m.shown) < interval {
		return
	}
	m.stage, m.shown = p.Stage, time.Now()
	m.clear()
	if left := p.Left.Round(time.Second); left > 0 {
		end = fmt.Sprintf(", about %v left%s", left, end)
	}
	fmt.Fprintf(m.out, "cgosweep: %s, %d of %d done%s", p.Stage, p.Done, p.Total, end)
}

func (m *meter) clear() {
	if m.terminal {
		fmt.Fprint(m.out, "\r\x1b[K")
	}
}
