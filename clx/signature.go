package clx

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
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

func checkKernelName(name string, d *Device) error {
	if len(name) > maxFileName && d.quirks().namesFiles {
		return invalid("PoCL cannot run a kernel whose name is longer than %d bytes", maxFileName)
	}
	return nil
}

// declarations describes the parameters of a program's kernels, by the kernel's
// name. A driver need not know them for a binary, so they are saved with one.
type declarations struct {
	Signatures map[string][]Param
	Types      map[string]map[string]typeInfo `json:",omitempty"` // then by the type's name
}

// declare describes all the kernels of a program.
func (c *Context) declare(program cl.Object, origins ...origin) (declarations, error) {
	kernels, err := cl.CreateKernels(program)
	if err != nil && !cl.HasCode(err, cl.INVALID_PROGRAM_EXECUTABLE) { // a library has none
		return declarations{}, err
	}
	d, err := c.declareKernels(kernels, origins)
	return d, errors.Join(err, cl.ReleaseAll(kernels))
}

func (c *Context) declareKernels(kernels []cl.Object, origins []origin) (declarations, error) {
	d := declarations{Signatures: map[string][]Param{}}
	for _, k := range kernels {
		name, params, err := readSignature(k)
		if err != nil {
			return declarations{}, err
		}
		d.Signatures[name] = params
	}
	err := c.resolve(&d, origins)
	return d, err
}

// originsOfAdopted returns the source of a program that other code has built, if the driver has it.
func (c *Context) originsOfAdopted(program cl.Object) ([]origin, error) {
	text, options, err := cl.Source(program, c.device.id)
	if text == "" || err != nil {
		return nil, err
	}
	return []origin{c.originOf(&source{text: text, options: options})}, nil
}

func programOf(kernel cl.Object) (cl.Object, error) {
	q := kernel.Query()
	program := cl.Object{ID: cl.Value[uintptr](q, cl.KERNEL_PROGRAM), Class: cl.Program}
	return program, q.Err
}

// readSignature asks the driver for a kernel's declaration.
func readSignature(kernel cl.Object) (name string, params []Param, err error) {
	q := kernel.Query()
	name = q.Text(cl.KERNEL_FUNCTION_NAME)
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
	program, err := programOf(kernel)
	if err != nil {
		return errors.Join(cause, err)
	}
	q := program.Query()
	switch text := q.Text(cl.PROGRAM_SOURCE); {
	case cl.HasCode(q.Err, cl.INVALID_PROGRAM): // see cl.Source
		return fmt.Errorf("its program was made from a binary, or built without -cl-kernel-arg-info: %w", cause)
	case text == "" && q.Err == nil:
		return fmt.Errorf("its program was made from a binary, or linked, and this driver keeps parameters only for source; "+
			"use Context.Build, Link or LoadBinary: %w", cause)
	}
	return errors.Join(fmt.Errorf("its program was built without -cl-kernel-arg-info: %w", cause), q.Err)
}

// A param is a Param in the form that arguments are checked against.
type param struct {
	Param
	class paramClass
	known bool // its type is built in, or the compiler has been asked about it
	// The compiler was asked for its type's size, and could not give it. In a
	// program with no source it is never asked, and both of these are false.
	unsized bool

	// Of its type, or for a pointer, of what that points to:
	builtin     string       // the name of the built-in type that it is, if any
	scalar      reflect.Kind // Invalid if it is not a number or a vector
	lanes       int          // as declared
	size, align int          // 0 if not known
	half        bool         // held in a uint16, but not a number that Go can convert to
	anySign     bool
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

// elementType returns the name of p's type, or for a pointer, of what that points to.
func (p Param) elementType() string {
	return strings.TrimSpace(strings.TrimSuffix(cSpellings.Replace(p.Type), "*"))
}

var numeric = regexp.MustCompile(`^([a-z]+)(2|3|4|8|16)?$`)

// classify takes the types that are not built in from resolved.
func classify(declared Param, resolved map[string]typeInfo) param {
	p := param{Param: declared, lanes: 1, builtin: declared.elementType()}
	if t, ok := resolved[p.builtin]; ok {
		p.known, p.builtin, p.anySign, p.size, p.align = true, t.Builtin, t.AnySign, t.Size, t.Align
		p.unsized = t == typeInfo{}
	}
	if m := numeric.FindStringSubmatch(p.builtin); m != nil && builtins[m[1]] != nil {
		p.lanes, _ = strconv.Atoi(cmp.Or(m[2], "1"))
		t := builtins[m[1]]
		p.known, p.scalar, p.size, p.half = true, t.Kind(), int(t.Size())*p.storedLanes(), m[1] == "half"
		p.align = p.size
	}
	switch {
	case p.Space == "image":
		p.class, p.known = imageParam, strings.HasPrefix(p.builtin, "image") && strings.HasSuffix(p.builtin, "_t")
	case p.Space == "local":
		p.class = localPointer
	case p.Space != "":
		p.class = globalPointer
	case p.builtin == "sampler_t":
		p.class, p.known = samplerParam, true
	}
	p.known = p.known || p.builtin == "void"
	return p
}

var otherSign = map[reflect.Kind]reflect.Kind{
	reflect.Int8: reflect.Uint8, reflect.Int16: reflect.Uint16, reflect.Int32: reflect.Uint32, reflect.Int64: reflect.Uint64,
	reflect.Uint8: reflect.Int8, reflect.Uint16: reflect.Int16, reflect.Uint32: reflect.Int32, reflect.Uint64: reflect.Int64,
}

// takes reports whether p's numbers are of the given kind.
func (p *param) takes(kind reflect.Kind) bool {
	return kind == p.scalar || p.anySign && kind == otherSign[p.scalar]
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
