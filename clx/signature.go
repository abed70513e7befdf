package clx

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/safehandle/safehandle/internal/cl"
)

// A Param is the declaration of a kernel's parameter.
type Param struct {
	Name   string
	Type   string // such as "float4*", "image2d_t", or the name of a typedef
	Space  string // "global", "constant" or "local" for a pointer; "image" for an image
	Access Access // ReadOnly for a pointer to const; as declared for an image
}

func (p Param) String() string {
	if p.Space == "" || p.Space == "image" {
		return p.Type + " " + p.Name
	}
	return p.Space + " " + p.Type + " " + p.Name
}

var spaces = map[int]string{
	cl.KERNEL_ARG_ADDRESS_GLOBAL:   "global",
	cl.KERNEL_ARG_ADDRESS_CONSTANT: "constant",
	cl.KERNEL_ARG_ADDRESS_LOCAL:    "local",
}

// maxFileName limits the names that PoCL makes files of. It crashes on longer ones.
const maxFileName = 240

// readSignature returns a kernel's declaration, from known if it is there.
func readSignature(kernel cl.Object, d *Device, known map[string][]Param) (name string, params []Param, err error) {
	q := kernel.Query()
	name = q.Text(cl.KERNEL_FUNCTION_NAME)
	if len(name) > maxFileName && d.quirks().namesFiles {
		return "", nil, invalid("PoCL cannot run a kernel whose name is longer than %d bytes", maxFileName)
	}
	if params, ok := known[name]; ok {
		return name, params, q.Err
	}
	params = make([]Param, q.Uint(cl.KERNEL_NUM_ARGS))
	for i := range params {
		q := cl.QueryParam(kernel, i)
		p := Param{
			Name:  q.Text(cl.KERNEL_ARG_NAME),
			Type:  q.Text(cl.KERNEL_ARG_TYPE_NAME),
			Space: spaces[q.Uint(cl.KERNEL_ARG_ADDRESS_QUALIFIER)],
		}
		if cl.Value[uint64](q, cl.KERNEL_ARG_TYPE_QUALIFIER)&cl.KERNEL_ARG_TYPE_CONST != 0 && p.Space != "" || p.Space == "constant" {
			p.Access = ReadOnly
		}
		if access := q.Uint(cl.KERNEL_ARG_ACCESS_QUALIFIER); access != cl.KERNEL_ARG_ACCESS_NONE {
			p.Space = "image"
			p.Access = map[int]Access{cl.KERNEL_ARG_ACCESS_READ_ONLY: ReadOnly, cl.KERNEL_ARG_ACCESS_WRITE_ONLY: WriteOnly}[access]
		}
		if cl.HasCode(q.Err, cl.KERNEL_ARG_INFO_NOT_AVAILABLE) {
			return "", nil, whyUndeclared(kernel, q.Err)
		}
		if q.Err != nil {
			return "", nil, q.Err
		}
		params[i] = p
	}
	return name, params, q.Err
}

// whyUndeclared explains that the driver knows nothing of a kernel's parameters.
func whyUndeclared(kernel cl.Object, cause error) error {
	q := kernel.Query()
	program := cl.Object{ID: cl.Value[uintptr](q, cl.KERNEL_PROGRAM), Class: cl.Program}
	if q.Err == nil {
		q = program.Query()
	}
	if q.Text(cl.PROGRAM_SOURCE) == "" && q.Err == nil {
		return fmt.Errorf("its program was made from a binary, or linked, and this driver keeps parameters only for source; "+
			"use Context.Build, Link or LoadBinary: %w", cause)
	}
	return errors.Join(fmt.Errorf("its program was built without -cl-kernel-arg-info: %w", cause), q.Err)
}

// A param is a Param in the form that arguments are checked against.
type param struct {
	Param
	class paramClass

	// For a built-in type, or a pointer to one:
	scalar reflect.Kind // Invalid for any other
	lanes  int          // as declared
	size   int
	half   bool // held in a uint16, but not a number that Go can convert to
}

type paramClass int

const (
	byValue paramClass = iota
	globalPointer
	localPointer
	imageParam
	samplerParam
)

var builtins = map[string]reflect.Type{
	"char": reflect.TypeFor[int8](), "uchar": reflect.TypeFor[uint8](),
	"short": reflect.TypeFor[int16](), "ushort": reflect.TypeFor[uint16](),
	"int": reflect.TypeFor[int32](), "uint": reflect.TypeFor[uint32](),
	"long": reflect.TypeFor[int64](), "ulong": reflect.TypeFor[uint64](),
	"half": reflect.TypeFor[uint16](), "float": reflect.TypeFor[float32](), "double": reflect.TypeFor[float64](),
}

// Drivers that report what the compiler has expanded spell built-in types in C.
var cSpellings = strings.NewReplacer("unsigned ", "u", "signed ", "", " __attribute__((ext_vector_type(", "", ")))", "")

func classify(declared Param) param {
	p := param{Param: declared, lanes: 1}
	switch {
	case p.Space == "image":
		p.class = imageParam
	case p.Space == "local":
		p.class = localPointer
	case p.Space != "":
		p.class = globalPointer
	case p.Type == "sampler_t":
		p.class = samplerParam
	}
	name := strings.TrimSpace(strings.TrimSuffix(cSpellings.Replace(p.Type), "*"))
	base := strings.TrimRight(name, "0123456789")
	switch suffix := name[len(base):]; suffix {
	case "":
	case "2", "3", "4", "8", "16":
		p.lanes, _ = strconv.Atoi(suffix)
	default:
		return p // a typedef such as int32
	}
	if t, ok := builtins[base]; ok {
		p.scalar, p.size, p.half = t.Kind(), int(t.Size())*p.storedLanes(), base == "half"
	}
	return p
}

func (p *param) storedLanes() int {
	if p.lanes == 3 {
		return 4
	}
	return p.lanes
}

// goType names the Go type that matches a built-in one.
func (p *param) goType() string {
	if p.lanes == 1 {
		return p.scalar.String()
	}
	return fmt.Sprintf("[%d]%v", p.storedLanes(), p.scalar)
}
