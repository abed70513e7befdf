package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	pagePath  = "docs/benchmarks.md"
	chartName = "performance.svg"

	beginMark = "<!-- begin: written by go run ./bench -write -->\n"
	endMark   = "<!-- end -->\n"
)

// A page is a Markdown file, less the results between its marks.
type page struct{ path, before, after string }

func readPage(path string) (page, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return page{}, err
	}
	before, rest, _ := strings.Cut(string(text), beginMark)
	_, after, ok := strings.Cut(rest, endMark)
	if !ok {
		return page{}, fmt.Errorf("%s lacks the lines %q and %q", path, beginMark, endMark)
	}
	return page{path, before, after}, nil
}

// write puts the report between the page's marks, and its chart beside the page.
func (p page) write(r report) error {
	if err := os.WriteFile(filepath.Join(filepath.Dir(p.path), chartName), r.chart(), 0o666); err != nil {
		return err
	}
	return os.WriteFile(p.path, []byte(p.before+beginMark+r.markdown()+endMark+p.after), 0o666)
}

func (r report) markdown() string {
	var b strings.Builder
	fmt.Fprintf(&b, "\n%s\n\n", r.score())
	for _, line := range r.setting {
		fmt.Fprintf(&b, "- %s\n", line)
	}
	b.WriteString("\n")
	row := strings.Repeat("| %s ", len(columns)) + "|\n"
	for name, results := range sections(r.results) {
		fmt.Fprintf(&b, "## %s\n\n", name)
		fmt.Fprintf(&b, row, columns...)
		b.WriteString("|---|--:|--:|---|--:|--:|---|\n")
		for _, res := range results {
			for _, cells := range res.rows() {
				fmt.Fprintf(&b, row, cells...)
			}
		}
		b.WriteString("\n")
	}
	return b.String()
}
