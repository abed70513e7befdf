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
func format(o hdf5x.Object, value any) string {
	var parts []string
	switch v := value.(type) {
	case string:
		return strconv.Quote(v)
	case hdf5x.Ref:
		return target(o.Deref(v))
	case hdf5x.RegionRef:
		d, boxes, err := o.DerefRegion(v)
		return fmt.Sprint(target(d, err), boxes)
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, name+": "+format(o, v[name]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	list := reflect.ValueOf(value)
	if list.Kind() != reflect.Slice {
		return fmt.Sprint(value)
	}
	for _, element := range list.Seq2() {
		parts = append(parts, format(o, element.Interface()))
	}
	return "[" + strings.Join(parts, " ") + "]"
}

// target names what a reference leads to.
func target(o hdf5x.Object, err error) string {
	if err != nil {
		return "&nothing"
	}
	defer o.Close()
	return "&" + o.Path()
}
