package main

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/safehandle/safehandle/hdf5x"
)

// format prints the value of an attribute of o.
func (p *printer) format(o hdf5x.Object, value any) string {
	if value == (hdf5x.Ref{}) || value == (hdf5x.RegionRef{}) {
		return "&nothing"
	}
	var parts []string
	switch v := value.(type) {
	case string:
		return strconv.Quote(v)
	case hdf5x.Ref:
		return p.target(o.Deref(v))
	case hdf5x.RegionRef:
		d, boxes, err := o.DerefRegion(v)
		return fmt.Sprint(p.target(d, err), boxes)
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, name+": "+p.format(o, v[name]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	list := reflect.ValueOf(value)
	if list.Kind() != reflect.Slice {
		return fmt.Sprint(value)
	}
	for _, element := range list.Seq2() {
		parts = append(parts, p.format(o, element.Interface()))
	}
	return "[" + strings.Join(parts, " ") + "]"
}

// target names what a reference leads to.
func (p *printer) target(o hdf5x.Object, err error) string {
	if err != nil {
		return p.orError("", err)
	}
	defer o.Close()
	return "&" + o.Path()
}
