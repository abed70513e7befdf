package spirv

import (
	"os"
	"slices"
	"testing"
)

func readModule(t testing.TB) []byte {
	data, err := os.ReadFile("../../testdata/module.spv")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestParametersAreThoseOfTheSource(t *testing.T) {
	kernels, err := Kernels(readModule(t))
	if err != nil || len(kernels) != 2 {
		t.Fatal(kernels, err)
	}
	type summary struct {
		space, builtin string
		size           int
		readOnly       bool
	}
	var got []summary
	for _, p := range slices.Concat(kernels["apply"], kernels["others"]) {
		got = append(got, summary{p.Space, p.Type.Builtin, p.Type.Size, p.ReadOnly})
	}
	want := []summary{
		{"global", "float", 4, false}, {"global", "int", 4, true}, {"", "", 48, false}, {"", "int", 4, false}, {"local", "float", 4, false},
		{"constant", "", 5, true}, {"global", "char", 1, true}, {"image", "image2d_array_t", 0, true}, {"image", "image1d_t", 0, false},
		{"", "sampler_t", 0, false}, {"", "float4", 16, false},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestTruncatedModuleIsRefused(t *testing.T) {
	data := readModule(t)
	for n := range data {
		if _, err := Kernels(data[:n]); err == nil {
			t.Fatalf("the first %d of %d bytes were accepted", n, len(data))
		}
	}
}

func TestDamagedModuleGivesNoNegativeSize(t *testing.T) {
	data := readModule(t)
	for i := range data {
		for _, flip := range []byte{1, 4, 0x80, 0xFF} {
			data[i] ^= flip
			kernels, _ := Kernels(data)
			for _, p := range slices.Concat(kernels["apply"], kernels["others"]) {
				if p.Type.Size < 0 {
					t.Fatalf("byte %d gave %+v", i, p)
				}
			}
			data[i] ^= flip
		}
	}
}
