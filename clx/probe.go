package clx

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/internal/cl"
)

// A driver reports a typedef, an enum or a struct only by its name. To learn more,
// the source is built again with one more kernel, the probe, which stores what
// the compiler knows of each such type.

// A typeInfo describes a type that is not built in. It is part of a saved program.
// The zero value means that the compiler was asked, and could not give the size.
type typeInfo struct {
	Builtin     string `json:",omitempty"` // the built-in type that it stands for, if any
	AnySign     bool   `json:",omitempty"` // it is an integer with no declared sign, such as an enum
	Size, Align int
}

// An origin is one of the sources that a program was made from.
type origin struct {
	text    string                                // with its macros and headers
	rebuild func(extra string) (cl.Object, error) // builds the program with more at the end of this source
}

// buildsWith reports whether the compiler accepts the source with extra at its end.
func (o origin) buildsWith(extra string) (bool, error) {
	program, err := o.rebuild(extra)
	if refused(err) {
		return false, nil
	}
	return err == nil, errors.Join(err, program.Release())
}

// A deferredProbe runs when a program's types are first needed.
type deferredProbe struct {
	origin origin
	mu     sync.Mutex
	result *declarations // nil until it has succeeded
}

// declarationsFor returns p's declarations, with the types that the named kernels need.
func (p *Program) declarationsFor(kernels ...string) (declarations, error) {
	unknown := func(declared Param) bool { return !classify(declared, nil).known }
	needsProbe := func(kernel string) bool { return slices.ContainsFunc(p.declared.Signatures[kernel], unknown) }
	if p.deferred == nil || !slices.ContainsFunc(kernels, needsProbe) {
		return p.declared, nil
	}
	p.deferred.mu.Lock()
	defer p.deferred.mu.Unlock()
	if p.deferred.result == nil {
		d := p.declared
		if err := p.ctx.resolve(&d, []origin{p.deferred.origin}); err != nil {
			return declarations{}, err
		}
		p.deferred.result = &d
	}
	return *p.deferred.result, nil
}

func (p *Program) kernelNames() []string { return slices.Sorted(maps.Keys(p.declared.Signatures)) }

// resolve fills in d.Types. It builds nothing if all types are built in.
func (c *Context) resolve(d *declarations, origins []origin) error {
	d.Types = map[string]map[string]typeInfo{}
	if len(origins) == 0 {
		return nil
	}
	wanted := make([]map[string]bool, len(origins)) // for each origin, whether each type is an image
	homes := map[string][]int{}
	for kernel, params := range d.Signatures {
		for _, declared := range params {
			p := classify(declared, nil)
			if name := p.elementType(); !p.known {
				homes[kernel] = originsOf(kernel, origins)
				for _, i := range homes[kernel] {
					if wanted[i] == nil {
						wanted[i] = map[string]bool{}
					}
					wanted[i][name] = p.class == imageParam
				}
			}
		}
	}
	answers := make([]map[string]typeInfo, len(origins))
	for i, o := range origins {
		answers[i] = map[string]typeInfo{}
		err := c.ask(o, slices.Sorted(maps.Keys(wanted[i])), wanted[i], answers[i])
		if err == nil && len(answers[i]) < len(wanted[i]) {
			// If the source itself no longer builds, as when a header is gone, it is as if there were none.
			var builds bool
			if builds, err = o.buildsWith(""); !builds {
				maps.DeleteFunc(homes, func(_ string, home []int) bool { return slices.Contains(home, i) })
			}
		}
		if err != nil {
			return fmt.Errorf("asking the compiler about the parameters' types: %w", err)
		}
	}
	for kernel, home := range homes {
		types, unanimous := agreed(d.Signatures[kernel], home, answers)
		if !unanimous {
			home, err := declaring(kernel, home, origins)
			if err != nil {
				return fmt.Errorf("asking the compiler which unit has kernel %s: %w", kernel, err)
			}
			types, _ = agreed(d.Signatures[kernel], home, answers)
		}
		d.Types[kernel] = types
	}
	return nil
}

// originsOf lists the sources that may define a kernel. Two can give one name to different types.
func originsOf(kernel string, origins []origin) (found []int) {
	var all []int
	named := regexp.MustCompile(`\b` + regexp.QuoteMeta(kernel) + `\b`)
	for i, o := range origins {
		if all = append(all, i); len(origins) > 1 && named.MatchString(withoutComments(o.text)) {
			found = append(found, i)
		}
	}
	if found == nil { // a macro made the name
		return all
	}
	return found
}

// declaring returns those of the chosen sources that declare a kernel. The compiler
// tells: it refuses a source that gives the same name to something else.
func declaring(kernel string, chosen []int, origins []origin) (found []int, err error) {
	for _, i := range chosen {
		builds, err := origins[i].buildsWith(fmt.Sprintf("\n\n#undef %s\ntypedef int %[1]s;\n", kernel))
		if err != nil {
			return nil, err
		}
		if !builds {
			found = append(found, i)
		}
	}
	return found, nil
}

// agreed returns what the chosen answers say of each type in params that is not built
// in. A type gets the zero typeInfo if none of them has it, or if they differ.
func agreed(params []Param, chosen []int, answers []map[string]typeInfo) (types map[string]typeInfo, unanimous bool) {
	types, unanimous = map[string]typeInfo{}, true
	for _, p := range params {
		if classify(p, nil).known {
			continue
		}
		name, said := p.elementType(), map[typeInfo]bool{}
		types[name] = typeInfo{}
		for _, i := range chosen {
			if t, ok := answers[i][name]; ok {
				types[name], said[t] = t, true
			}
		}
		if len(said) > 1 {
			types[name], unanimous = typeInfo{}, false
		}
	}
	return types, unanimous
}

// ask adds to answers what the compiler knows of the named types. One that it
// cannot measure, such as a struct that is never defined, is left out.
func (c *Context) ask(o origin, names []string, isImage map[string]bool, answers map[string]typeInfo) error {
	if len(names) == 0 {
		return nil
	}
	program, err := o.rebuild(probeSource(names, isImage))
	if refused(err) && len(names) == 1 && !isImage[names[0]] { // not every compiler has the probe's extensions
		program, err = o.rebuild(fmt.Sprintf(sizeProbe, names[0]))
	}
	if refused(err) {
		if len(names) == 1 {
			return nil
		}
		if err := c.ask(o, names[:len(names)/2], isImage, answers); err != nil {
			return err
		}
		return c.ask(o, names[len(names)/2:], isImage, answers)
	}
	if err != nil {
		return err
	}
	results := make([]probeResult, len(names))
	if err := errors.Join(c.runProbe(program, cl.Bytes(results)), program.Release()); err != nil {
		return err
	}
	for i, r := range results {
		t := typeInfo{AnySign: r.enum != 0, Size: int(r.size), Align: int(r.align)}
		if n := int(r.candidate); 0 < n && n <= len(candidates) {
			t.Builtin = candidates[n-1].builtin
		}
		answers[names[i]] = t
	}
	return nil
}

// refused reports whether the compiler objected to a source or to its options. PoCL
// does not accept all the options that it reports for an adopted program.
func refused(err error) bool {
	return cl.HasCode(err, cl.BUILD_PROGRAM_FAILURE) || cl.HasCode(err, cl.COMPILE_PROGRAM_FAILURE) || cl.HasCode(err, cl.INVALID_BUILD_OPTIONS)
}

// A probeResult is what the probe stores for one type.
type probeResult struct{ candidate, enum, size, align uint32 }

// A candidate is a built-in type that the probe compares others with.
type candidate struct {
	spelling, builtin string
	needs             string // a macro that is defined if the device has it
	image             bool
}

var candidates = func() []candidate {
	list := []candidate{{spelling: "signed char", builtin: "char"}, {spelling: "sampler_t", builtin: "sampler_t", needs: "__IMAGE_SUPPORT__"}}
	for _, base := range slices.Sorted(maps.Keys(builtins)) {
		for _, lanes := range []string{"", "2", "3", "4", "8", "16"} {
			c := candidate{spelling: base + lanes, builtin: base + lanes}
			if base == "double" {
				c.needs = "cl_khr_fp64"
			} else if base == "half" && lanes != "" {
				c.needs = "cl_khr_fp16"
			}
			list = append(list, c)
		}
	}
	for _, kind := range imageKinds {
		for _, access := range []string{"read_only ", "write_only "} {
			list = append(list, candidate{spelling: access + kind.param, builtin: kind.param, image: true})
		}
	}
	return list
}()

const probeName = "clx_probe"

// sizeProbe is a probe in plain OpenCL C, which learns only a size.
const sizeProbe = `

__kernel void ` + probeName + `(__global unsigned *clx_out) { clx_out[0] = clx_out[1] = clx_out[3] = 0; clx_out[2] = sizeof(%s); }
`

// An enum is compatible with its integer type, as a typedef is, but not with another enum.
const probePrologue = `
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define clx_same __builtin_types_compatible_p
enum clx_signed { clx_minus = -1 };
enum clx_unsigned { clx_plus = 1 };
#define clx_enum(T) (clx_same(T, int) != clx_same(T, enum clx_signed) || clx_same(T, unsigned) != clx_same(T, enum clx_unsigned))
__kernel void ` + probeName + `(__global unsigned *clx_out) {
`

func probeSource(names []string, isImage map[string]bool) string {
	var b strings.Builder
	b.WriteString("\n\n")
	// The source may have redefined any name. Those from the driver are already expanded.
	words := slices.Clone(names)
	for _, c := range candidates {
		words = append(words, c.builtin)
	}
	for _, word := range strings.Fields(strings.Join(words, " ")) {
		if macroName.MatchString(word) {
			fmt.Fprintf(&b, "#undef %s\n", word)
		}
	}
	b.WriteString(probePrologue)
	for i, name := range names {
		fmt.Fprintf(&b, "clx_out[%d] = 0\n", 4*i)
		for n, c := range candidates {
			term := fmt.Sprintf("+ %d * clx_same(%s, %s)\n", n+1, name, c.spelling)
			if c.needs != "" {
				term = "#ifdef " + c.needs + "\n" + term + "#endif\n"
			}
			if c.image == isImage[name] {
				b.WriteString(term)
			}
		}
		if isImage[name] {
			name = "char" // an image has no size
		}
		fmt.Fprintf(&b, "; clx_out[%d] = clx_enum(%s); clx_out[%d] = sizeof(%[2]s); clx_out[%[4]d] = __alignof__(%[2]s);\n", 4*i+1, name, 4*i+2, 4*i+3)
	}
	return b.String() + "}\n"
}

// runProbe runs the probe of a program, and reads what it stored.
func (c *Context) runProbe(program cl.Object, results []byte) (err error) {
	kernel, err := cl.CreateKernel(program, probeName)
	if err != nil {
		return err
	}
	out, err := cl.CreateBuffer(c.raw, cl.MEM_WRITE_ONLY, len(results), nil)
	defer func() { err = errors.Join(err, cl.ReleaseAll([]cl.Object{kernel, out})) }()
	launcher, one := &cl.Launcher{Kernel: kernel}, [3]int{1, 1, 1}
	if err == nil {
		err = launcher.Set(0, &cl.Arg{Size: 8, Word: uint64(out.ID)})
	}
	if err != nil {
		return err
	}
	return c.service.borrow(func() error {
		return await(c.service.lane.Insert(&sched.Work{Watcher: sched.Caller, Host: results, Steps: 2}, nil, inTurn([]step{
			func(o cl.Order) error { return launcher.Launch(&o, &cl.NDRange{Dims: 1, Global: one, Local: one}) },
			func(o cl.Order) error { return cl.Transfer(o, cl.ToHost, out, 0, results) },
		})))
	})
}
