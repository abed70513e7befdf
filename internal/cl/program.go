package cl

import (
	"errors"

	"github.com/safehandle/safehandle/handle/fault"
)

var (
	createWithSource = declare("clCreateProgramWithSource", 5, fault.Acquire)
	createWithBinary = declare("clCreateProgramWithBinary", 7, fault.Acquire)
	createWithIL     = declare("clCreateProgramWithIL", 4, fault.Acquire)
	buildProgram     = declare("clBuildProgram", 6, fault.Call)
	compileProgram   = declare("clCompileProgram", 9, fault.Call)
	linkProgram      = declare("clLinkProgram", 9, fault.Acquire)
	getBuildInfo     = declare("clGetProgramBuildInfo", 6, fault.Diagnostic)
)

// argInfo keeps the declarations that kernels' arguments are checked against.
const argInfo = "-cl-kernel-arg-info "

func cString(s string) *byte { return &append([]byte(s), 0)[0] }

// CreateProgram makes a program that has yet to be built or compiled.
func CreateProgram(context Object, source string) (Object, error) {
	return createWithSource.with(context.ID, 1).in(Bytes([]*byte{cString(source)})).word(0).object(Program)
}

// CreateProgramFromBinary makes a program that has yet to be built. Drivers trust the binary.
func CreateProgramFromBinary(context Object, device uintptr, binary []byte) (Object, error) {
	return createWithBinary.with(context.ID, 1).array(device).array(uintptr(len(binary))).
		in(Bytes([]*byte{&binary[0]})).word(0).object(Program)
}

// CreateProgramFromIL makes a program from SPIR-V that has yet to be built. It needs OpenCL 2.1.
func CreateProgramFromIL(context Object, module []byte) (Object, error) {
	return createWithIL.with(context.ID).in(module).word(uintptr(len(module))).object(Program)
}

// Build compiles and links a program.
func Build(program Object, options string) error {
	defer guardSignals()()
	return buildProgram.with(program.ID, 0, 0).text(argInfo+options).word(0, 0).status()
}

// Compile compiles a program that may include the headers by their names.
func Compile(program Object, options string, headers []Object, names []string) error {
	defer guardSignals()()
	cNames := make([]*byte, len(names))
	for i, name := range names {
		cNames[i] = cString(name)
	}
	return compileProgram.with(program.ID, 0, 0).text(argInfo+options).list(ids(headers)).in(Bytes(cNames)).word(0, 0).status()
}

// Link links compiled programs. If that fails, it returns what log there is.
func Link(context Object, device uintptr, options string, units []Object) (program Object, log string, err error) {
	defer guardSignals()()
	link := func(options string) (uintptr, error) {
		return linkProgram.with(context.ID, 1).array(device).text(options).list(ids(units)).word(0, 0).pointer()
	}
	// PoCL needs the option here too, but the specification lets a linker refuse it.
	id, err := link(argInfo + options)
	if HasCode(err, INVALID_LINKER_OPTIONS) {
		if id != 0 { // Intel's returns a program with the error
			if err := Program.Own(id).Release(); err != nil {
				return Object{}, "", err
			}
		}
		id, err = link(options)
	}
	if id == 0 {
		return Object{}, "", err
	}
	program = Program.Own(id)
	if err != nil { // a failed link may return a program, to carry the log
		log, _ = BuildLog(program, device)
		return Object{}, log, errors.Join(err, program.Release())
	}
	return program, "", nil
}

// BuildLog returns the compiler's messages.
func BuildLog(program Object, device uintptr) (string, error) {
	q := query(getBuildInfo, program.ID, device)
	log := q.Text(PROGRAM_BUILD_LOG)
	return log, q.Err
}

// BuildOptions returns the options of the last build or link of a program.
func BuildOptions(program Object, device uintptr) (string, error) {
	q := query(getBuildInfo, program.ID, device)
	options := q.Text(PROGRAM_BUILD_OPTIONS)
	return options, q.Err
}

// Source returns the source and the options that a program was built from, if the driver has them.
func Source(program Object, device uintptr) (text, options string, err error) {
	q, build := program.Query(), query(function{getBuildInfo.symbol, true}, program.ID, device)
	text, options = q.Text(PROGRAM_SOURCE), build.Text(PROGRAM_BUILD_OPTIONS)
	if HasCode(q.Err, INVALID_PROGRAM) { // Intel's forgets a released program, even while it has kernels
		return "", "", nil
	}
	return text, options, errors.Join(q.Err, build.Err)
}

// Binary returns the binary of a program that was built for one device.
func Binary(program Object) ([]byte, error) {
	defer guardSignals()()
	q := program.Query()
	binary := make([]byte, q.Size(PROGRAM_BINARY_SIZES))
	if q.Err != nil {
		return nil, q.Err
	}
	if len(binary) == 0 {
		return nil, errors.New("the driver gives no binary")
	}
	targets := Bytes([]*byte{&binary[0]})
	if err := Program.info.with(program.ID, PROGRAM_BINARIES, uintptr(len(targets))).in(targets).word(0).status(); err != nil {
		return nil, err
	}
	return binary, nil
}

func ids(objects []Object) []uintptr {
	list := make([]uintptr, len(objects))
	for i, o := range objects {
		list[i] = o.ID
	}
	return list
}
