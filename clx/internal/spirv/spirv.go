// Package spirv reads the declarations of the kernels in a SPIR-V module. A driver
// need not report them, and a module keeps no source to ask a compiler about.
package spirv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// A Param is a kernel's parameter.
type Param struct {
	Name                string // empty if the module has no names
	Space               string // "global", "constant" or "local" for a pointer; "image" for an image
	ReadOnly, WriteOnly bool
	Type                Type // for a pointer, what it points to
}

// A Type is a type as OpenCL C lays it out.
type Type struct {
	Builtin     string // such as "float4" or "image2d_t". Integers have no sign here, and are spelt as signed
	Integer     bool
	Size, Align int // 0 if it has none

	space   string // for a pointer or an image
	pointee uint32
	access  uint32 // for an image
}

// The numbers are those of the SPIR-V specification, section 3.
const (
	magic       = 0x07230203
	headerWords = 5

	opName              = 5
	opMemoryModel       = 14
	opEntryPoint        = 15
	opTypeInt           = 21
	opTypeFloat         = 22
	opTypeVector        = 23
	opTypeImage         = 25
	opTypeSampler       = 26
	opTypeArray         = 28
	opTypeStruct        = 30
	opTypePointer       = 32
	opConstant          = 43
	opFunction          = 54
	opFunctionParameter = 55
	opFunctionEnd       = 56
	opDecorate          = 71
	opGroupDecorate     = 74

	physical64        = 2
	kernelModel       = 6
	decorationCPacked = 10
	decorationParam   = 38
	paramByVal        = 2
	paramNoWrite      = 6
)

// leastOperands is how many operands of each instruction are read.
var leastOperands = map[uint32]int{
	opName: 2, opMemoryModel: 1, opEntryPoint: 3, opTypeInt: 2, opTypeFloat: 2, opTypeVector: 3, opTypeImage: 8, opTypeSampler: 1,
	opTypeArray: 3, opTypeStruct: 1, opTypePointer: 3, opConstant: 3, opFunction: 2, opFunctionParameter: 2, opDecorate: 2, opGroupDecorate: 1,
}

var (
	spaces   = map[uint32]string{0: "constant", 4: "local", 5: "global"}
	integers = map[uint32]string{8: "char", 16: "short", 32: "int", 64: "long"}
	floats   = map[uint32]string{16: "half", 32: "float", 64: "double"}
	images   = map[uint32]string{0: "image1d", 1: "image2d", 2: "image3d", 5: "image1d_buffer"}
)

type marks struct{ packed, byValue, readOnly bool }

// A module is what has been read so far, by ID. SPIR-V defines each before its use.
type module struct {
	names     map[uint32]string
	marks     map[uint32]marks
	types     map[uint32]Type
	constants map[uint32]uint32
	functions map[uint32][]Param
	entries   map[string]uint32
	function  uint32 // the one being read, or 0
}

var errDamaged = errors.New("the SPIR-V module is cut short or damaged")

// Kernels returns the parameters of each kernel. It checks the module's outline, not its code.
func Kernels(data []byte) (map[string][]Param, error) {
	words := make([]uint32, len(data)/4)
	if _, err := binary.Decode(data, binary.LittleEndian, words); err != nil || len(data)%4 != 0 || len(words) < headerWords || words[0] != magic {
		return nil, errors.New("this is not a whole little-endian SPIR-V module")
	}
	m := module{
		names: map[uint32]string{}, marks: map[uint32]marks{}, types: map[uint32]Type{},
		constants: map[uint32]uint32{}, functions: map[uint32][]Param{}, entries: map[string]uint32{},
	}
	for words = words[headerWords:]; len(words) > 0; {
		op, length := words[0]&0xFFFF, int(words[0]>>16)
		if length <= leastOperands[op] || length > len(words) {
			return nil, errDamaged
		}
		if op == opMemoryModel && words[1] != physical64 {
			return nil, errors.New("the SPIR-V module is not for OpenCL with 64-bit addresses")
		}
		m.read(op, words[1:length])
		words = words[length:]
	}
	kernels := map[string][]Param{}
	for name, id := range m.entries {
		params, defined := m.functions[id]
		if !defined {
			return nil, errDamaged
		}
		kernels[name] = params
	}
	if m.function != 0 || len(kernels) == 0 {
		return nil, fmt.Errorf("%w, or has no kernel", errDamaged)
	}
	return kernels, nil
}

func (m *module) read(op uint32, v []uint32) {
	switch op {
	case opName:
		m.names[v[0]] = text(v[1:])
	case opEntryPoint:
		if v[0] == kernelModel {
			m.entries[text(v[2:])] = v[1]
		}
	case opDecorate:
		had, attribute := m.marks[v[0]], func(a uint32) bool { return v[1] == decorationParam && len(v) > 2 && v[2] == a }
		m.mark(v[0], had, marks{v[1] == decorationCPacked, attribute(paramByVal), attribute(paramNoWrite)})
	case opGroupDecorate:
		for _, id := range v[1:] {
			m.mark(id, m.marks[id], m.marks[v[0]])
		}
	case opConstant:
		m.constants[v[1]] = v[2]
	case opFunction:
		m.function, m.functions[v[1]] = v[1], []Param{}
	case opFunctionParameter:
		m.functions[m.function] = append(m.functions[m.function], m.param(v[1], m.types[v[0]]))
	case opFunctionEnd:
		m.function = 0
	case opTypeInt, opTypeFloat, opTypeVector, opTypeImage, opTypeSampler, opTypeArray, opTypeStruct, opTypePointer:
		m.types[v[0]] = m.newType(op, v)
	}
}

func (m *module) mark(id uint32, a, b marks) {
	m.marks[id] = marks{a.packed || b.packed, a.byValue || b.byValue, a.readOnly || b.readOnly}
}

func (m *module) newType(op uint32, v []uint32) (t Type) {
	switch op {
	case opTypeInt:
		t = Type{Builtin: integers[v[1]], Integer: true, Size: int(v[1] / 8), Align: int(v[1] / 8)}
	case opTypeFloat:
		t = Type{Builtin: floats[v[1]], Size: int(v[1] / 8), Align: int(v[1] / 8)}
	case opTypeVector:
		t = m.types[v[1]]
		t.Builtin, t.Size = fmt.Sprint(t.Builtin, v[2]), t.Size*int(v[2]+v[2]%2) // three take the room of four
		t.Align = t.Size
	case opTypeImage:
		t = Type{Builtin: images[v[2]] + map[uint32]string{1: "_array"}[v[4]] + "_t", space: "image", access: v[len(v)-1]}
	case opTypeSampler:
		t = Type{Builtin: "sampler_t"}
	case opTypePointer:
		t = Type{Size: 8, Align: 8, space: spaces[v[1]], pointee: v[2]}
	case opTypeArray:
		t = Type{Size: m.types[v[1]].Size * int(m.constants[v[2]]), Align: m.types[v[1]].Align}
	case opTypeStruct:
		t.Align = 1
		for _, id := range v[1:] {
			member, align := m.types[id], 1
			if !m.marks[v[0]].packed {
				align = max(member.Align, 1)
			}
			t.Size, t.Align = roundUp(t.Size, align)+member.Size, max(t.Align, align)
		}
		t.Size = roundUp(t.Size, t.Align)
	}
	if t.Size < 0 || t.Size > math.MaxInt32 {
		return Type{}
	}
	return t
}

func (m *module) param(id uint32, t Type) Param {
	p := Param{Name: m.names[id], Space: t.space, Type: t}
	switch {
	case t.space == "image":
		p.ReadOnly, p.WriteOnly = t.access == 0, t.access == 1
	case t.space != "":
		p.Type, p.ReadOnly = m.types[t.pointee], m.marks[id].readOnly || t.space == "constant"
	case m.marks[id].byValue:
		p.Type = m.types[t.pointee]
	}
	return p
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

func text(words []uint32) string {
	var b []byte
	for _, w := range words {
		b = binary.LittleEndian.AppendUint32(b, w)
	}
	b, _, _ = bytes.Cut(b, []byte{0})
	return string(b)
}
