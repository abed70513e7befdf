// Package replay writes the shell commands that repeat a failure.
package replay

import (
	"os"
	"regexp"
	"runtime/debug"
	"strings"
)

// Command returns a command that runs the named test with one variable set,
// unless variable is empty. If test is empty, it runs this program again.
func Command(variable, value, test string) string {
	args := os.Args
	if test != "" {
		args = []string{"go", "test", "-run", Pattern(test)}
		if info, ok := debug.ReadBuildInfo(); ok {
			args = append(args, buildFlags(info)...)
			args = append(args, strings.TrimSuffix(info.Path, ".test"))
		}
	}
	var words []string
	if variable != "" {
		words = append(words, variable+"="+Quote(value))
	}
	for _, a := range args {
		words = append(words, Quote(a))
	}
	return strings.Join(words, " ")
}

// Pattern returns the -run pattern that selects the named test alone.
func Pattern(test string) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(test), "/", "$/^") + "$"
}

// buildFlags returns those flags of this build that a failure may depend on.
func buildFlags(info *debug.BuildInfo) (flags []string) {
	for _, s := range info.Settings {
		switch s.Key {
		case "-race", "-asan":
			flags = append(flags, s.Key)
		case "-tags":
			flags = append(flags, s.Key+"="+s.Value)
		}
	}
	return flags
}

var plain = regexp.MustCompile(`^[\w./=,-]+$`)

// Quote makes s one word for a shell.
func Quote(s string) string {
	if plain.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
