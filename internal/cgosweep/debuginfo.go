//go:build linux && cgo

package cgosweep

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/safehandle/safehandle/internal/heap"
)

// debugInfo is a [heap.Program] that reads a test binary's DWARF.
type debugInfo struct {
	data     *dwarf.Data
	standard string
	owners   *owners
	spans    []span
}

// A span is a range of addresses, and the unit or the inlined call that has it.
type span struct {
	low, high uint64
	unit      *unit
	call      *dwarf.Entry
}

// A unit is a Go package or a C file. All but its entry is read at first use.
type unit struct {
	entry   *dwarf.Entry
	rows    []row // by address
	files   []*dwarf.LineFile
	inlined []span // an outer call comes before those within it
}

type row struct {
	address uint64
	file    string // empty from the end of some code
	line    int
}

func newDebugInfo(file *elf.File, goroot string, owners *owners) (*debugInfo, error) {
	data, err := file.DWARF()
	if err != nil {
		return nil, fmt.Errorf("the test binary's debug information: %w", err)
	}
	d := &debugInfo{data: data, standard: filepath.Join(goroot, "src") + "/", owners: owners}
	for r := data.Reader(); ; r.SkipChildren() {
		entry, err := r.Next()
		if entry == nil {
			return d, err
		}
		d.spans = append(d.spans, d.spansOf(entry, &unit{entry: entry})...)
	}
}

func (d *debugInfo) spansOf(entry *dwarf.Entry, u *unit) (spans []span) {
	ranges, _ := d.data.Ranges(entry) // its code then has no lines
	for _, r := range ranges {
		spans = append(spans, span{r[0], r[1], u, entry})
	}
	return spans
}

// read reads as much of a unit as can be.
func (d *debugInfo) read(u *unit) {
	lines, _ := d.data.LineReader(u.entry)
	if lines == nil {
		return
	}
	for entry := new(dwarf.LineEntry); lines.Next(entry) == nil; {
		if entry.EndSequence || entry.File == nil {
			u.rows = append(u.rows, row{address: entry.Address})
		} else {
			u.rows = append(u.rows, row{entry.Address, entry.File.Name, entry.Line})
		}
	}
	// Where one piece of code ends and another begins, the beginning counts.
	slices.SortStableFunc(u.rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.address, b.address), cmp.Compare(min(len(a.file), 1), min(len(b.file), 1)))
	})
	u.files = lines.Files()

	const languageGo = 0x16
	if u.entry.Val(dwarf.AttrLanguage) != int64(languageGo) {
		return
	}
	r := d.data.Reader()
	r.Seek(u.entry.Offset)
	for entry, _ := r.Next(); entry != nil && (entry.Tag != dwarf.TagCompileUnit || entry.Offset == u.entry.Offset); entry, _ = r.Next() {
		if entry.Tag == dwarf.TagInlinedSubroutine {
			u.inlined = append(u.inlined, d.spansOf(entry, u)...)
		}
	}
}

// lookUp returns the line at an address, and the inlined calls that it is within.
func (d *debugInfo) lookUp(address uint64) (at row, calls []span) {
	outside := func(s span) bool { return address < s.low || address >= s.high }
	for _, s := range d.spans {
		if outside(s) {
			continue
		}
		u := s.unit
		if u.rows == nil {
			d.read(u)
		}
		if i := sort.Search(len(u.rows), func(i int) bool { return u.rows[i].address > address }); i > 0 {
			return u.rows[i-1], slices.DeleteFunc(slices.Clone(u.inlined), outside)
		}
	}
	return row{}, nil
}

func (d *debugInfo) Standard() string { return d.standard }

func (d *debugInfo) Go(address uint64, function string) (frames []heap.Frame) {
	at, calls := d.lookUp(address)
	for _, s := range slices.Backward(calls) {
		frames = append(frames, heap.Frame{Library: heap.GoCode, Function: goName(d.nameOf(s.call)), File: at.file, Line: at.line})
		file, _ := s.call.Val(dwarf.AttrCallFile).(int64)
		line, _ := s.call.Val(dwarf.AttrCallLine).(int64)
		if at = (row{line: int(line)}); file < int64(len(s.unit.files)) && s.unit.files[file] != nil {
			at.file = s.unit.files[file].Name
		}
	}
	return append(frames, heap.Frame{Library: heap.GoCode, Function: goName(function), File: at.file, Line: at.line})
}

var typeArguments = regexp.MustCompile(`\[.*\]`)

// goName writes a symbol as a traceback does.
func goName(symbol string) string {
	return typeArguments.ReplaceAllLiteralString(strings.TrimSuffix(symbol, ".abi0"), "[...]")
}

// nameOf returns the function of an inlined call.
func (d *debugInfo) nameOf(call *dwarf.Entry) (name string) {
	origin, _ := call.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
	r := d.data.Reader()
	r.Seek(origin)
	if function, _ := r.Next(); function != nil {
		name, _ = function.Val(dwarf.AttrName).(string)
	}
	return name
}

func (d *debugInfo) C(address uint64, f heap.Frame) heap.Frame {
	at, _ := d.lookUp(address)
	if strings.HasPrefix(f.Function, "C.") && !filepath.IsAbs(at.file) || strings.HasPrefix(filepath.Base(at.file), "cgo-") {
		return f // cgo wrote it
	}
	if f.File, f.Line = at.file, at.line; d.owners.isLibrary(at.file) {
		f.Library = heap.Vendored
	}
	return f
}
