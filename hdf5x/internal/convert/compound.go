package convert

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
)

// A part is the plan for one field, and where the field lies on each side.
type part struct {
	*plan
	name                  string
	fileOffset, memOffset int
}

func (c compiler) compound(t *dtype.Type, g reflect.Type) (*plan, error) {
	re, im, isComplex := t.ComplexParts()
	switch kind := g.Kind(); {
	case isComplex && (kind == reflect.Complex64 || kind == reflect.Complex128):
		half := complexHalf(g)
		return c.record(t, g, []dtype.Field{re, im}, []Field{{Type: half}, {Type: half, Offset: int(half.Size())}})
	case kind == reflect.Struct && g != c.Ref && g != c.RegionRef && g != c.ExactFloat:
		return c.structure(t, g)
	case kind == reflect.Map && g.Key().Kind() == reflect.String:
		return c.fieldMap(t, g)
	}
	return nil, c.mismatch(t, g)
}

func complexHalf(g reflect.Type) reflect.Type {
	if g.Kind() == reflect.Complex64 {
		return reflect.TypeFor[float32]()
	}
	return reflect.TypeFor[float64]()
}

// structure matches a struct's fields to a compound's by name.
func (c compiler) structure(t *dtype.Type, g reflect.Type) (*plan, error) {
	fields, err := Fields(g)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		names[i] = f.Name
	}
	stored := make([]dtype.Field, len(fields))
	used := make([]bool, len(names))
	for i, f := range fields {
		k := matchName(names, f.Name)
		if k < 0 || used[k] {
			return nil, fmt.Errorf("%v has no field %q for Go type %v", t, f.Name, g)
		}
		stored[i], used[k] = t.Fields[k], true
	}
	if k := slices.Index(used, false); c.encode && k >= 0 {
		return nil, fmt.Errorf("no value for the field %q in Go type %v", names[k], g)
	}
	return c.record(t, g, stored, fields)
}

// matchName returns the index of name in names, or else of the only one that
// differs just in case, or else -1.
func matchName(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	alike := func(s string) bool { return strings.EqualFold(s, name) }
	i := slices.IndexFunc(names, alike)
	if slices.ContainsFunc(names[i+1:], alike) {
		return -1
	}
	return i
}

// record converts each stored field to or from the Go field beside it.
func (c compiler) record(t *dtype.Type, g reflect.Type, stored []dtype.Field, fields []Field) (*plan, error) {
	parts := make([]part, len(fields))
	matching := 0 // bytes that are the same on both sides
	for i, f := range fields {
		p, err := c.compile(stored[i].Type, f.Type)
		if err != nil {
			return nil, fieldError(stored[i].Name, err)
		}
		parts[i] = part{p, stored[i].Name, stored[i].Offset, f.Offset}
		if p.direct && stored[i].Offset == f.Offset {
			matching += p.fileSize
		}
	}
	if matching == t.Size && matching == int(g.Size()) {
		return verbatim(t.Size, g), nil
	}
	parts = joinCopies(parts)
	certain := !slices.ContainsFunc(parts, func(p part) bool { return !p.certain })
	return &plan{fileSize: t.Size, mem: g, certain: certain, run: func(j *job, file, mem column, n int) error {
		// A block of rows stays in the cache while its fields are visited.
		for i := 0; i < n; i += blockLen {
			for _, p := range parts {
				err := p.run(j, file.from(i).shift(p.fileOffset), mem.from(i).shift(p.memOffset), min(blockLen, n-i))
				if err != nil {
					return fieldError(p.name, err)
				}
			}
		}
		return nil
	}}, nil
}

// joinCopies makes one part of fields that are plain copies, and neighbours on both sides.
func joinCopies(parts []part) (joined []part) {
	for _, p := range parts {
		if n := len(joined); n > 0 && p.direct {
			last := &joined[n-1]
			if last.direct && last.fileOffset+last.fileSize == p.fileOffset && last.memOffset+last.fileSize == p.memOffset {
				last.plan = verbatim(last.fileSize+p.fileSize, nil)
				continue
			}
		}
		joined = append(joined, p)
	}
	return joined
}

// fieldMap converts between each compound and a map from its fields' names.
func (c compiler) fieldMap(t *dtype.Type, g reflect.Type) (*plan, error) {
	parts := make([]part, len(t.Fields))
	keys := make([]reflect.Value, len(t.Fields))
	for i, f := range t.Fields {
		p, err := c.compile(f.Type, g.Elem())
		if err != nil {
			return nil, fieldError(f.Name, err)
		}
		parts[i] = part{plan: p, name: f.Name, fileOffset: f.Offset}
		keys[i] = reflect.ValueOf(f.Name).Convert(g.Key())
	}
	if c.encode {
		return mapEncoder(t, g, parts, keys), nil
	}
	// A map has a header, and at least eight slots of a key and a value.
	mapSize := 48 + max(8, 2*len(parts))*int(g.Key().Size()+g.Elem().Size())
	isUsual := g == reflect.TypeFor[map[string]any]() // which needs no reflection
	return &plan{fileSize: t.Size, mem: g, run: func(j *job, file, mem column, n int) error {
		if err := j.spend(n, mapSize); err != nil {
			return err
		}
		values, err := j.newValues(g.Elem(), min(n, blockLen))
		if err != nil {
			return err
		}
		for i := range n {
			valueAt(g, mem.at(i)).Set(reflect.MakeMapWithSize(g, len(parts)))
		}
		for done := 0; done < n; done += blockLen {
			count := min(blockLen, n-done)
			for k, p := range parts {
				if err := p.run(j, file.from(done).shift(p.fileOffset), values, count); err != nil {
					return fieldError(p.name, err)
				}
				for i := range count {
					if m := mem.at(done + i); isUsual {
						(*(*map[string]any)(m))[p.name] = *(*any)(values.at(i))
					} else {
						valueAt(g, m).SetMapIndex(keys[k], valueAt(g.Elem(), values.at(i)))
					}
				}
			}
		}
		return nil
	}}, nil
}

// mapEncoder takes maps that have each field, and nothing else.
func mapEncoder(t *dtype.Type, g reflect.Type, parts []part, keys []reflect.Value) *plan {
	return &plan{fileSize: t.Size, mem: g, run: func(j *job, file, mem column, n int) error {
		value := reflect.New(g.Elem())
		for i := range n {
			m := valueAt(g, mem.at(i))
			if m.Len() > len(parts) {
				return fmt.Errorf("a map of %d keys has some that %v lacks", m.Len(), t)
			}
			for k, p := range parts {
				v := m.MapIndex(keys[k])
				if !v.IsValid() {
					return fmt.Errorf("no value for the field %q in a map", p.name)
				}
				value.Elem().Set(v)
				if err := p.packed(j, file.shift(p.fileOffset).at(i), value.UnsafePointer(), 1); err != nil {
					return fieldError(p.name, err)
				}
			}
		}
		return nil
	}}
}

func fieldError(name string, err error) error { return fmt.Errorf("field %q: %w", name, err) }
