package hdf5x_test

import (
	"encoding/binary"
	"fmt"

	"github.com/safehandle/safehandle/hdf5x"
)

func ExampleOfType() {
	inMemory(func(f *hdf5x.File) error {
		state := hdf5x.EnumType(map[string]uint8{"idle": 0, "busy": 1})
		row := hdf5x.CompoundType(
			hdf5x.Field{Name: "state", Type: state},
			hdf5x.Field{Name: "volts", Type: hdf5x.Float16Type()},
		).WithByteOrder(binary.BigEndian)

		rows := []map[string]any{{"state": "busy", "volts": 1.5}}
		if err := hdf5x.WriteDataset(f, "log", rows, hdf5x.OfType(row)); err != nil {
			return err
		}
		if err := f.SetAttr("last", hdf5x.As(state, "idle")); err != nil {
			return err
		}

		back, err := hdf5x.ReadDataset[any](f, "log")
		fmt.Println(row, back)
		return err
	})
	// Output: struct{state enum(uint8); volts float16be} [map[state:1 volts:1.5]]
}

func ExampleAttribute() {
	inMemory(func(from *hdf5x.File) error {
		to, err := from.CreateGroup("copy")
		if err != nil {
			return err
		}
		defer to.Close()
		if err := from.SetAttr("code", hdf5x.As(hdf5x.FixedStringType(8, hdf5x.SpacePadded), "ab")); err != nil {
			return err
		}

		for a, err := range from.Attrs() {
			if err != nil {
				return err
			}
			if err := to.SetAttr(a.Name, a); err != nil { // a, not a.Value
				return err
			}
		}

		info, err := to.AttrInfo("code")
		fmt.Println(info.Type)
		return err
	})
	// Output: string(8)
}
