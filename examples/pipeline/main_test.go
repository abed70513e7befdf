package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestDemo(t *testing.T) {
	var out strings.Builder
	if err := demo(&out, t.TempDir()); err != nil {
		t.Fatal(err)
	}
	if swept := regexp.MustCompile(`[1-9]\d* points, [1-9]\d* runs, 0 leaks`).FindAllString(out.String(), -1); len(swept) != 2 {
		t.Fatalf("want two sweeps, got:\n%s", &out)
	}
	if !regexp.MustCompile(`[1-9]\d* crashes`).MatchString(out.String()) {
		t.Fatalf("want a crash sweep, got:\n%s", &out)
	}
}
