package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

const pair = "./testdata/pair"

func TestEachVerdict(t *testing.T) {
	var out strings.Builder
	err := run(&out, options{packages: []string{pair}, tests: pair, run: "Sweep",
		excused: "# It is\n# closed already.\ninternal/mutants/testdata/pair/pair.go: a.Close #4 in Both"})
	want := regexp.MustCompile(`^caught +\S+pair.go:24: a.Close in Both\s+TestSweep/both: leak: .*
caught +\S+ b.Close in Both\s+TestSweep/both: leak: .*
SURVIVED +\S+ a.Close #2 in Both
UNREACHED +\S+ a.Close #3 in Both
excused +\S+ a.Close #4 in Both\s+It is closed already.
caught +\S+ scope.Add in Scoped\s+TestSweep/in_a_scope: leak: .*
3 caught, 1 excused, 1 survived, 1 unreached
$`)
	if err == nil || !want.MatchString(out.String()) {
		t.Errorf("got the error %v, and:\n%s", err, &out)
	}
}

func TestTestsThatFailAnywayCatchNothing(t *testing.T) {
	for tests, want := range map[string]string{"Broken": "broken on purpose", "Prepares|Dependent": "not prepared"} {
		var out strings.Builder
		err := run(&out, options{packages: []string{pair}, tests: pair, run: tests})
		if !strings.Contains(fmt.Sprint(err), want) || strings.Contains(out.String(), caught) {
			t.Errorf("%s gave the error %v, and:\n%s", tests, err, &out)
		}
	}
}

func TestExcuseNeedsAReason(t *testing.T) {
	if _, err := parseExcuses(excusedText); err != nil {
		t.Error(err)
	}
	if _, err := parseExcuses(excusedText + "\na.go: f.Close in g\n"); err == nil {
		t.Error("accepted a mutant with no reason")
	}
}
