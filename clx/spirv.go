package clx

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/safehandle/safehandle/clx/internal/spirv"
	"github.com/safehandle/safehandle/internal/cl"
)

// BuildSPIRV builds a program from a SPIR-V module. Of the options it takes only
// [Flags]. It gives [errors.ErrUnsupported] on a device that cannot read one.
//
// Arguments are checked against the module's own types. Its integers have no sign,
// so an int32 and a uint32 both suit one of 32 bits. Drivers trust a module: build
// only one that you trust.
func (c *Context) BuildSPIRV(module []byte, opts ...BuildOption) (*Program, error) {
	c, cfg := orZero(c), configure(opts)
	return c.ownProgram("build", func(p *Program) (cl.Object, error) {
		if err := cfg.onlyFlags(); err != nil {
			return cl.Object{}, err
		}
		kernels, err := spirv.Kernels(module)
		if err != nil {
			return cl.Object{}, invalid("%v", err)
		}
		if err := c.checkSPIRV(); err != nil {
			return cl.Object{}, err
		}
		program, err := cl.CreateProgramFromIL(c.raw, module)
		if err != nil {
			return cl.Object{}, err
		}
		p.declared = declareSPIRV(kernels)
		return unlessFailed(program, c.withLog(program, cl.Build(program, cfg.options())))
	})
}

// checkSPIRV asks first, because the loader would jump through a null pointer for a driver before 2.1.
func (c *Context) checkSPIRV() error {
	if c.device.Version >= "OpenCL 2.1" {
		q := cl.QueryDevice(c.device.id)
		if versions := q.Text(cl.DEVICE_IL_VERSION); q.Err != nil || strings.Contains(versions, "SPIR-V") {
			return q.Err
		}
	}
	return fmt.Errorf("%v cannot read SPIR-V: %w", c.device, errors.ErrUnsupported)
}

func declareSPIRV(kernels map[string][]spirv.Param) declarations {
	d := declarations{Signatures: map[string][]Param{}, Types: map[string]map[string]typeInfo{}}
	for kernel, params := range kernels {
		d.Signatures[kernel], d.Types[kernel] = make([]Param, len(params)), map[string]typeInfo{}
		for i, from := range params {
			t := from.Type
			p := Param{Name: cmp.Or(from.Name, fmt.Sprint("#", i)), Type: cmp.Or(t.Builtin, fmt.Sprintf("struct of %d bytes", t.Size)), Space: from.Space}
			d.Types[kernel][p.Type] = typeInfo{t.Builtin, t.Integer, t.Size, t.Align}
			if p.Space != "" && p.Space != "image" {
				if t.Builtin == "char" { // void has become char, so it must take any buffer
					p.Type = "void"
				}
				p.Type += "*"
			}
			if from.ReadOnly {
				p.Access = ReadOnly
			} else if from.WriteOnly {
				p.Access = WriteOnly
			}
			d.Signatures[kernel][i] = p
		}
	}
	return d
}
