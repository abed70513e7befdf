package clx

import (
	"fmt"
	"io/fs"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// A BuildOption is an option for building, compiling or linking.
type BuildOption func(*buildConfig)

type buildConfig struct {
	defines string
	flags   []string
	headers []header
	folders []fs.FS
	err     error
}

var macroName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// Define defines a macro. A float32 or a float64 becomes a constant of type float
// or double. Any other value is formatted as by [fmt.Sprint], and may be any one
// line of OpenCL C.
func Define(name string, value any) BuildOption {
	text := literal(value)
	return func(cfg *buildConfig) {
		if !macroName.MatchString(name) || strings.ContainsAny(text, "\n\r\x00") || strings.HasSuffix(strings.TrimSpace(text), `\`) {
			cfg.err = invalid("cannot define %q as %q", name, text)
		}
		// As source, not as -D, because drivers split options at spaces, each in its own way.
		cfg.defines += "#define " + name + " " + text + "\n"
	}
}

// literal spells v in OpenCL C. Printed plainly, 2.0 would be the integer 2.
func literal(v any) string {
	value := reflect.ValueOf(v)
	if !value.CanFloat() {
		return fmt.Sprint(v)
	}
	f, bits := value.Float(), value.Type().Bits()
	text := strconv.FormatFloat(f, 'g', -1, bits)
	if math.IsInf(f, 0) || math.IsNaN(f) {
		text = map[string]string{"+Inf": "INFINITY", "-Inf": "-INFINITY", "NaN": "NAN"}[text]
		return "((" + map[int]string{32: "float", 64: "double"}[bits] + ")" + text + ")"
	}
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	if bits == 32 {
		text += "f"
	}
	return text
}

// PoCL crashes on these.
var lacksOperand = regexp.MustCompile(`(^|\s)-[DI]\s*$`)

// Flags passes options to the compiler as they are, such as "-cl-mad-enable". A
// folder may have spaces in its name if it comes as Flags("-I", dir) or Flags("-I"+dir).
func Flags(flags ...string) BuildOption {
	return func(cfg *buildConfig) {
		text := strings.Join(flags, " ")
		if strings.ContainsRune(text, 0) || lacksOperand.MatchString(text) {
			cfg.err = invalid("the flags %q contain NUL, or end in an option that needs a value", flags)
		}
		cfg.flags = append(cfg.flags, flags...)
	}
}

func (cfg *buildConfig) options() string { return strings.Join(cfg.flags, " ") }

// onlyFlags refuses the options that need source.
func (cfg *buildConfig) onlyFlags() error {
	if cfg.defines != "" || cfg.headers != nil || cfg.folders != nil {
		return invalid("Define, Header and Headers apply only to source")
	}
	return cfg.err
}
