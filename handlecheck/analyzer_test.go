package handlecheck_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/safehandle/safehandle/handlecheck"
)

// findingsOnly lets the fixtures state their findings, and not every summary.
type findingsOnly struct{ *testing.T }

func (t findingsOnly) Errorf(format string, args ...any) {
	if message := fmt.Sprintf(format, args...); !strings.Contains(message, "unexpected fact") {
		t.Error(message)
	}
}

// The fixtures are part of this module, so they import the real packages.
func TestFindings(t *testing.T) {
	analysistest.Run(findingsOnly{t}, "..", handlecheck.Analyzer,
		"./handlecheck/testdata/owned",
		"./handlecheck/testdata/wrapper",
		"./handlecheck/testdata/client",
		"./handlecheck/testdata/science",
	)
}
