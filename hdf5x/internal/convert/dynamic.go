package convert

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
)

// An emptyInterface is the layout of an any. Data points at the value, unless
// the value is itself one pointer, as a map is.
type emptyInterface struct{ typ, data unsafe.Pointer }

// isIndirect reports whether an interface is known to point at a value of type g.
func isIndirect(g reflect.Type) bool {
	return g.Kind() <= reflect.Complex128 || g.Size() > uintptr(dtype.PointerSize)
}

// typePointer returns an address that stands for g.
func typePointer(g reflect.Type) unsafe.Pointer { return reflect.ValueOf(g).UnsafePointer() }

// boxed decodes with p, and puts each result in the interface type g.
func boxed(p *plan, g reflect.Type) *plan {
	if p == nil {
		return nil
	}
	if p.mem.Kind() <= reflect.Complex128 {
		return boxedNumbers(p, g)
	}
	// Each interface gets a copy of its value, so that keeping one does not keep what the others point at.
	return &plan{fileSize: p.fileSize, mem: g, run: func(j *job, file, mem column, n int) error {
		values, err := j.newValues(p.mem, n)
		if err == nil {
			err = p.run(j, file, values, n)
		}
		for i := 0; i < n && err == nil; i++ {
			*(*any)(mem.at(i)) = valueAt(p.mem, values.at(i)).Interface()
		}
		return err
	}}
}

// boxedNumbers points the interfaces into slabs of numbers, which is many times
// faster than an allocation for each.
func boxedNumbers(p *plan, g reflect.Type) *plan {
	zero := reflect.Zero(p.mem).Interface()
	typ, perSlab := (*emptyInterface)(unsafe.Pointer(&zero)).typ, slabSize/int(p.mem.Size())
	return &plan{fileSize: p.fileSize, mem: g, run: func(j *job, file, mem column, n int) error {
		for done := 0; done < n; done += perSlab {
			count := min(perSlab, n-done)
			values, err := j.newValues(p.mem, count)
			if err == nil {
				err = p.run(j, file.from(done), values, count)
			}
			if err != nil {
				return err
			}
			for i := range count {
				*(*emptyInterface)(mem.at(done + i)) = emptyInterface{typ, values.at(i)}
			}
		}
		return nil
	}}
}

func valueAt(g reflect.Type, p unsafe.Pointer) reflect.Value { return reflect.NewAt(g, p).Elem() }

// addressOf returns the address of what an interface holds, which must not be changed.
func addressOf(value any) unsafe.Pointer {
	g := reflect.TypeOf(value)
	if isIndirect(g) {
		return (*emptyInterface)(unsafe.Pointer(&value)).data
	}
	v := reflect.New(g)
	v.Elem().Set(reflect.ValueOf(value))
	return v.UnsafePointer()
}

// unboxed encodes whatever each value of the interface type g holds.
func (c compiler) unboxed(t *dtype.Type, g reflect.Type) *plan {
	return &plan{fileSize: t.Size, mem: g, run: func(j *job, file, mem column, n int) (err error) {
		var p *plan
		for i := range n {
			value := *(*any)(mem.at(i))
			if value == nil {
				return fmt.Errorf("cannot store nil as %v", t)
			}
			if held := reflect.TypeOf(value); p == nil || p.mem != held {
				if p, err = c.plan(t, held, true); err != nil {
					return err
				}
			}
			if err := p.packed(j, file.at(i), addressOf(value), 1); err != nil {
				return err
			}
		}
		return nil
	}}
}
