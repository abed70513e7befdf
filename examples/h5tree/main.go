// H5tree prints the tree of each HDF5 file named, with its types and attributes.
//
// Usage:
//
//	h5tree [-width n] file...
//
// What cannot be read is reported in its place, and the exit status is then 1.
package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/safehandle/safehandle/hdf5x"
)

func main() {
	width := flag.Int("width", 60, "shorten values to this many `characters`; 0 for no limit")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: h5tree [-width n] file...")
		flag.PrintDefaults()
	}
	if flag.Parse(); flag.NArg() == 0 {
		flag.Usage()
		os.Exit(2)
	}
	status, out := 0, bufio.NewWriter(os.Stdout)
	for _, path := range flag.Args() {
		err := printFile(out, path, *width)
		if err := errors.Join(err, out.Flush()); err != nil {
			fmt.Fprintln(os.Stderr, "h5tree:", err)
			status = 1
		}
	}
	os.Exit(status)
}

func printFile(out io.Writer, path string, width int) error {
	f, err := hdf5x.Open(path, hdf5x.AllowFolder())
	if err != nil {
		return err
	}
	defer f.Close()
	p := printer{out: out, width: width}
	p.line(0, "%s", path)
	p.attrs(1, f)
	if err := f.Walk(p.entry); err != nil {
		return err
	}
	if p.failures > 0 {
		return fmt.Errorf("%s: %d items could not be read", path, p.failures)
	}
	return nil
}

type printer struct {
	out      io.Writer
	width    int
	failures int
}

func (p *printer) line(depth int, format string, args ...any) {
	fmt.Fprintf(p.out, "%*s%s\n", 2*depth, "", printable(fmt.Sprintf(format, args...)))
}

func (p *printer) entry(e hdf5x.Entry) error {
	switch {
	case e.Kind == hdf5x.SoftLink:
		p.line(e.Depth+1, "%s -> %s", e.Name, e.Target)
	case e.Kind == hdf5x.ExternalLink:
		p.line(e.Depth+1, "%s -> %s:%s", e.Name, e.File, e.Target)
	case e.Kind == hdf5x.CustomLink:
		p.line(e.Depth+1, "%s -> ?", e.Name)
	case e.Object == nil:
		p.line(e.Depth+1, "%s = %s", e.Name, e.SameAs)
	default:
		p.line(e.Depth+1, "%s%s", e.Name, p.orError(describe(e.Object)))
		p.attrs(e.Depth+2, e.Object)
	}
	return nil
}

// describe returns what follows an object's name.
func describe(o hdf5x.Object) (string, error) {
	switch o := o.(type) {
	case *hdf5x.NamedType:
		t, err := o.Type()
		return "  type " + t.String(), err
	case *hdf5x.Dataset:
		info, err := o.Info()
		text := "  " + typeAndShape(info.Type, info.Dims, info.Null)
		if info.Chunks != nil {
			text += fmt.Sprint(", chunks ", info.Chunks)
		}
		if info.Virtual {
			text += ", virtual"
		} else if info.External {
			text += ", external"
		}
		return strings.Join(append([]string{text}, info.Filters...), ", "), err
	}
	return "/", nil
}

func typeAndShape(t hdf5x.Type, dims []int, null bool) string {
	switch {
	case null:
		return t.String() + " null"
	case len(dims) == 0:
		return t.String()
	}
	return fmt.Sprint(t, " ", dims)
}

func (p *printer) attrs(depth int, o hdf5x.Object) {
	for a, err := range o.Attrs() {
		text := "  " + typeAndShape(a.Type, a.Dims, a.Null)
		if !a.Null {
			text += " = " + p.shorten(p.format(o, a.Value))
		}
		p.line(depth, "@%s%s", a.Name, p.orError(text, err))
	}
}

func (p *printer) orError(text string, err error) string {
	if e, ok := errors.AsType[*hdf5x.Error](err); ok {
		err = e.Err // the line says where
	}
	if err != nil {
		p.failures++
		return "  error: " + err.Error()
	}
	return text
}

func (p *printer) shorten(text string) string {
	if runes := []rune(text); p.width > 0 && len(runes) > p.width {
		return string(runes[:p.width]) + "..."
	}
	return text
}

// printable escapes the control characters in a file's names, which a terminal would obey.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
