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

// boxed decodes with p, and puts each result in the interface type g.
func boxed(p *plan, g reflect.Type) *plan {
	if p == nil {
		return nil
	}
	if p.mem.Kind() <= reflect.Complex128 {
		return boxedNumbers(p, g)
	}
	return &plan{fileSize: p.fileSize, mem: g, run: func(j *job, file, mem column, n int) error {
		base, err := j.newValues(p.mem, n)
		if err != nil {
			return err
		}
		values := column{base, int(p.mem.Size())}
		if err := p.run(j, file, values, n); err != nil {
			return err
		}
		for i := range n {
			*(*any)(mem.at(i)) = valueAt(p.mem, values.at(i)).Interface()
		}
		return nil
	}}
}

// boxedNumbers points the interfaces into slabs of numbers, which is many times
// faster than an allocation for each.
func boxedNumbers(p *plan, g reflect.Type) *plan {
	zero := reflect.Zero(p.mem).Interface()
	typ, size := (*emptyInterface)(unsafe.Pointer(&zero)).typ, int(p.mem.Size())
	return &plan{fileSize: p.fileSize, mem: g, run: func(j *job, file, mem column, n int) error {
		if err := j.spend(n, size); err != nil {
			return err
		}
		for done, count := 0, 0; done < n; done += count {
			count = min(slabSize/size, n-done)
			values, boxes := column{pointerTo(make([]uint64, (count*size+7)/8)), size}, mem.from(done)
			if err := p.run(j, file.from(done), values, count); err != nil {
				return err
			}
			for i := range count {
				*(*emptyInterface)(boxes.at(i)) = emptyInterface{typ, values.at(i)}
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
