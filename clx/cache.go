package clx

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// ProgramCache makes [Context.Build] keep its programs in a folder, and load them
// from there the next time. An empty dir means one under [os.UserCacheDir].
//
// An entry is used only for the same source, headers, options, device and driver. A
// build that could depend on anything else, such as a file found through -I, is
// not cached. A damaged entry is rebuilt. Failing to write an entry is not an error.
// The folder holds machine code: do not let others write to it.
func ProgramCache(dir string) ContextOption {
	return func(cfg *contextConfig) { cfg.cache = &dir }
}

// openCache returns the cache's folder, or "" if there is to be none.
func openCache(dir *string) (folder string, err error) {
	if dir == nil {
		return "", nil
	}
	if folder = *dir; folder == "" {
		folder, err = os.UserCacheDir()
		folder = filepath.Join(folder, "safehandle", "programs")
	}
	if err == nil {
		folder, err = filepath.Abs(folder)
	}
	if err == nil {
		err = os.MkdirAll(folder, 0o700)
	}
	return folder, err
}

var (
	// Text that makes a build depend on the time, or on files that no #include line shows.
	unrepeatable = regexp.MustCompile(`__(DATE|TIME|TIMESTAMP)__|__has_(include|embed)|\?\?[=/]`)

	// Flags that name no file.
	plainFlags = regexp.MustCompile(`^(\s*(-D\s*\S+|-cl-\S+|-w|-Werror|-g)(\s|$))*\s*$`)

	// The variables through which drivers take more options.
	driverVariable = regexp.MustCompile(`^(POCL|OCLGRIND|RUSTICL|LP|CL_CONFIG|IGC|AMD_OCL|OCL|NV)_`)
)

// repeatable reports whether s holds everything that its build depends on.
func (s *source) repeatable() bool {
	return s.complete && plainFlags.MatchString(s.options) && !unrepeatable.MatchString(s.options+withoutComments(s.allText()))
}

// cacheEntry names the file for a build, or returns "" if it is not to be cached.
func (c *Context) cacheEntry(s *source) string {
	if c.cache == "" || !s.repeatable() {
		return ""
	}
	environment := slices.DeleteFunc(os.Environ(), func(v string) bool { return !driverVariable.MatchString(v) })
	slices.Sort(environment)
	hidden := strings.Join(environment, " ")
	if strings.Contains(hidden, "-I") || strings.Contains(hidden, "-include") {
		return ""
	}
	key := fmt.Appendf(nil, "%q %q %q %q %q %q", c.device.driverIdentity(), c.device.Platform.Version, environment, s.options, s.text, s.headers)
	return filepath.Join(c.cache, fmt.Sprintf("%x", sha256.Sum256(key)))
}

// writeEntry makes a file appear whole, or not at all.
func writeEntry(name string, data []byte) error {
	f, err := os.CreateTemp(filepath.Dir(name), "new")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), name)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return nil
}
