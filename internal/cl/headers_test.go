package cl

import (
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

const prologue = `#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_ext.h>
#include <stddef.h>
`

// compile gives source, after the Khronos headers, to the C compiler.
func compile(source string, flags ...string) (string, error) {
	cmd := exec.Command("cc", append(flags, "-x", "c", "-")...)
	cmd.Stdin = strings.NewReader(prologue + source)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestConstantsAndLayoutsMatchTheHeaders(t *testing.T) {
	var source strings.Builder
	assert := func(c string, value any) { fmt.Fprintf(&source, "_Static_assert(%s == (%v), %[1]q);\n", c, value) }

	text, err := os.ReadFile("const.go")
	if err != nil {
		t.Fatal(err)
	}
	constants := regexp.MustCompile(`(?m)^\t(\w+) += (.+)$`).FindAllStringSubmatch(string(text), -1)
	if len(constants) != strings.Count(string(text), "=") {
		t.Fatal("const.go has a line that this test cannot read")
	}
	for _, c := range constants {
		assert("CL_"+c[1], c[2])
	}
	for code, name := range codeNames {
		assert(name, code)
	}
	for value, c := range map[any][]string{
		ImageFormat{}:  {"cl_image_format", "image_channel_order", "image_channel_data_type"},
		bufferRegion{}: {"cl_buffer_region", "origin", "size"},
		imageDesc{}: {
			"cl_image_desc", "image_type", "image_width", "image_height", "image_depth", "image_array_size",
			"image_row_pitch", "image_slice_pitch", "num_mip_levels", "num_samples", "buffer",
		},
	} {
		typ := reflect.TypeOf(value)
		assert("sizeof("+c[0]+")", typ.Size())
		for i, field := range c[1:] {
			assert(fmt.Sprintf("offsetof(%s, %s)", c[0], field), typ.Field(i).Offset)
			assert(fmt.Sprintf("sizeof(((%s *)0)->%s)", c[0], field), typ.Field(i).Type.Size())
		}
	}
	if out, err := compile(source.String(), "-fsyntax-only"); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	assert("CL_DEVICE_NAME", DEVICE_VENDOR)
	if _, err := compile(source.String(), "-fsyntax-only"); err == nil {
		t.Fatal("the compiler accepted a wrong constant")
	}
}

// Every call is checked against its declared arity, so this covers the calls too.
func TestFunctionsMatchTheHeaders(t *testing.T) {
	header, err := compile("", "-E")
	if err != nil {
		t.Fatalf("%v\n%s", err, header)
	}
	header = regexp.MustCompile(`\(\s*\* *pfn_notify\) *\([^)]*\)`).ReplaceAllString(header, "")
	for _, s := range symbols {
		_, rest, found := strings.Cut(header, "\n"+s.site.Name+"(")
		if params, _, _ := strings.Cut(rest, ")"); !found || strings.Count(params, ",")+1 != s.arity {
			t.Errorf("%s has %d parameters here, and in the header %q", s.site.Name, s.arity, params)
		}
	}
}
