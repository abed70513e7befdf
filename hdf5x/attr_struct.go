package hdf5x

import (
	"errors"
	"fmt"
	"io/fs"
	"reflect"

	"github.com/safehandle/safehandle/hdf5x/internal/backend"
	"github.com/safehandle/safehandle/hdf5x/internal/convert"
)

// SaveAttrs stores each exported field of v as an attribute of o. v is a struct or
// a pointer to one, and its tags can rename the fields, as they do in a compound.
//
// If any field has a type or value that HDF5 cannot hold, nothing is stored. Other
// failures leave the earlier fields stored. Examples are a full disk, and a value
// that does not fit the type of the attribute that it replaces.
func SaveAttrs(o Object, v any) error {
	obj := baseOf(o)
	s := reflect.Indirect(reflect.ValueOf(v))
	if s.Kind() != reflect.Struct {
		return obj.wrap("save attributes", "", fmt.Errorf("need a struct, not %T", v))
	}
	fields, err := convert.Fields(s.Type())
	if err != nil {
		return obj.wrap("save attributes", "", err)
	}
	var name string // of the attribute in hand
	err = obj.h.Use(func(b *backend.Object) error {
		attrs := make([]*newAttr, len(fields))
		for i, f := range fields {
			name, attrs[i] = f.Name, newAttrOf(b, f.Name, s.FieldByIndex(f.Index).Interface())
			defer attrs[i].release()
			if err := attrs[i].encode(f.Width); err != nil {
				return err
			}
		}
		for _, a := range attrs {
			name = a.name
			if err := a.store(); err != nil {
				return err
			}
		}
		return nil
	})
	return obj.wrap("set attribute", name, err)
}

// LoadAttrs sets each exported field of the struct *v from the attribute of o
// that has its name. A missing attribute is an error, unless the field is tagged
// `h5:"name,optional"`; such a field keeps its value. After an error, *v is unchanged.
func LoadAttrs(o Object, v any) error {
	obj := baseOf(o)
	p := reflect.ValueOf(v)
	if p.Kind() != reflect.Pointer || p.Elem().Kind() != reflect.Struct {
		return obj.wrap("load attributes", "", fmt.Errorf("need a pointer to a struct, not %T", v))
	}
	fields, err := convert.Fields(p.Elem().Type())
	if err != nil {
		return obj.wrap("load attributes", "", err)
	}
	loaded := reflect.New(p.Elem().Type()).Elem()
	loaded.Set(p.Elem())
	for _, f := range fields {
		_, err := obj.readAttr(f.Name, loaded.FieldByIndex(f.Index).Addr().Interface())
		if err != nil && (!f.Optional || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
	}
	p.Elem().Set(loaded)
	return nil
}
