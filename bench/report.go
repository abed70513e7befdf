package main

import (
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"regexp"
	"runtime"
	"strconv"
)

// A report is the outcome of a whole run.
type report struct {
	results []result
	setting []string // the machine, the libraries and the pace
}

// sections yields each section's name and results.
func sections(results []result) iter.Seq2[string, []result] {
	return func(yield func(string, []result) bool) {
		for len(results) > 0 {
			name, n := results[0].section(), 1
			for n < len(results) && results[n].section() == name {
				n++
			}
			if !yield(name, results[:n]) {
				return
			}
			results = results[n:]
		}
	}
}

func describeSetting(results []result, p pace) (lines []string, err error) {
	lines = []string{
		fmt.Sprintf("%s, %d cores, %s/%s, %s", cpuName(), runtime.GOMAXPROCS(0), runtime.GOOS, runtime.GOARCH, runtime.Version()),
		fmt.Sprintf("%d rounds of %v turns; as few as %d for slow operations", p.rounds, p.turn, p.minRounds),
	}
	err = attempt(func() {
		for name := range sections(results) {
			for _, line := range descriptions[name] {
				lines = append(lines, line())
			}
		}
	})
	return lines, err
}

func cpuName() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if m := regexp.MustCompile(`(?m)^model name\s*: (.*)`).FindSubmatch(info); m != nil {
		return string(m[1])
	}
	return "unnamed CPU"
}

// columns are the headings of rows.
var columns = []any{"Case", "Ours", "Allocs", "Peer", "Peer's time", "Speed-up", "Target"}

// rows returns the table's cells: one row for each peer.
func (r result) rows() [][]any {
	ours := formatTime(r.ours.ns)
	if r.Bytes > 0 {
		ours += fmt.Sprintf(", %s GB/s", threeDigits(float64(r.Bytes)/r.ours.ns))
	}
	left := []any{r.title(), ours, formatAllocs(r.ours.allocs)}
	if len(r.peers) == 0 {
		return [][]any{append(left, "", "", "", "")}
	}
	var rows [][]any
	for _, c := range r.peers {
		verdict := r.verdict(c)
		if c.missed() && r.profiled {
			verdict += fmt.Sprintf(", %.0f%% native", 100*r.native)
		}
		rows = append(rows, append(left, c.name, formatTime(c.ns), threeDigits(c.speedup)+"x", verdict))
		left = []any{"", "", ""}
	}
	return rows
}

// isLevel reports whether a miss is only noise: both sides spend their time in
// the same C code, and end close together.
func (r result) isLevel(c comparison) bool {
	return c.missed() && r.native >= 0.85 && c.speedup >= 1/1.15 && c.speedup <= 1.15
}

func (r result) verdict(c comparison) string {
	if c.target == 0 {
		return ""
	}
	goal := fmt.Sprintf("%.3gx", c.target)
	if c.target < 1 {
		goal = fmt.Sprintf("within %.3gx", 1/c.target)
	}
	if r.isLevel(c) {
		return goal + ": level"
	}
	if c.missed() {
		return goal + ": MISSED"
	}
	return goal + ": met"
}

const rowFormat = "%-52s %20s %7s  %-22s %11s %9s  %s\n"

func printHeading(out io.Writer) { fmt.Fprintf(out, rowFormat, columns...) }

func (r result) print(out io.Writer) {
	rows := r.rows()
	rows[0][0] = r.Name
	for _, row := range rows {
		fmt.Fprintf(out, rowFormat, row...)
	}
}

func (r report) printSummary(out io.Writer) {
	fmt.Fprintln(out)
	for _, line := range r.setting {
		fmt.Fprintln(out, line)
	}
	fmt.Fprintln(out, r.score())
}

func (r report) score() string {
	var targets, met, level int
	for _, res := range r.results {
		for _, c := range res.peers {
			if c.target > 0 {
				targets++
				if !c.missed() {
					met++
				} else if res.isLevel(c) {
					level++
				}
			}
		}
	}
	return fmt.Sprintf("Cases: %d. Targets met: %d of %d. Level with the peer: %d. Missed: %d.", len(r.results), met, targets, level, targets-met-level)
}

func formatTime(ns float64) string {
	for _, unit := range []string{"ns", "µs", "ms"} {
		if ns < 999.5 {
			return threeDigits(ns) + " " + unit
		}
		ns /= 1000
	}
	return threeDigits(ns) + " s"
}

// formatAllocs rounds away the few allocations that the runtime makes meanwhile.
func formatAllocs(allocs float64) string {
	if allocs >= 10 {
		allocs = math.Round(allocs)
	}
	return strconv.FormatFloat(math.Round(allocs*10)/10, 'f', -1, 64)
}

func threeDigits(v float64) string {
	switch {
	case v >= 99.95:
		return fmt.Sprintf("%.0f", v)
	case v >= 9.995:
		return fmt.Sprintf("%.1f", v)
	}
	return fmt.Sprintf("%.2f", v)
}
