package clx

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A header is a text that the compiler is given for #include.
type header struct{ name, text string }

// Header makes source available to #include "name".
func Header(name, source string) BuildOption {
	return func(cfg *buildConfig) { cfg.addHeader(name, source) }
}

// Headers makes the files of fsys available to #include, by their paths in it.
// It reads only the files that the source includes, or tests with __has_include.
// If the source includes a file through a macro, it reads them all. A [Header] of the
// same name, or a file of an earlier Headers, takes precedence.
func Headers(fsys fs.FS) BuildOption {
	return func(cfg *buildConfig) {
		if fsys == nil {
			cfg.err = invalid("Headers was given a nil file system")
		}
		cfg.folders = append(cfg.folders, fsys)
	}
}

func (cfg *buildConfig) hasHeader(name string) bool {
	return slices.ContainsFunc(cfg.headers, func(h header) bool { return h.name == name })
}

func (cfg *buildConfig) addHeader(name, text string) {
	// PoCL writes each header to a file of that name.
	if !fs.ValidPath(name) || name == "." || len(name) > maxFileName || strings.ContainsRune(name+text, 0) || cfg.hasHeader(name) {
		cfg.err = invalid("header %q needs a relative path of its own, of at most %d bytes, and no NUL", name, maxFileName)
	}
	cfg.headers = append(cfg.headers, header{name, text})
}

var (
	lineSplice      = regexp.MustCompile(`\\[ \t]*\n`)
	commentOrString = regexp.MustCompile(`//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'`)
	includeLine     = regexp.MustCompile(`(?m)^[\s\x{FEFF}]*(?:#|%:)\s*(?:include\w*|import|embed)\b\s*(?:"(.+?)"|<(.+?)>)?`)
	includeTest     = regexp.MustCompile(`__has_include\w*\s*\(\s*(?:"(.+?)"|<(.+?)>)?`)
	lineEnds        = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

func withoutComments(text string) string {
	return commentOrString.ReplaceAllStringFunc(lineSplice.ReplaceAllString(lineEnds.Replace(text), ""), func(match string) string {
		if match[0] == '/' {
			return " "
		}
		return match
	})
}

// gather adds the files that source includes to cfg.headers, and reports whether
// every #include names one of the headers. A file that is not found is left to the
// compiler, since its #include may be switched off.
func (cfg *buildConfig) gather(source string) (complete bool) {
	cfg.takeSpacedFolders()
	complete = true
	scan := func(h header) {
		code := withoutComments(h.text)
		for _, match := range append(includeLine.FindAllStringSubmatch(code, -1), includeTest.FindAllStringSubmatch(code, -1)...) {
			name := match[1] + match[2]
			if name == "" { // a macro
				cfg.loadAll()
			}
			found := match[1] != "" && cfg.load(path.Join(path.Dir(h.name), name)) || name != "" && cfg.load(path.Clean(name))
			complete = complete && found && !path.IsAbs(name)
		}
	}
	scan(header{text: source})
	for i := 0; i < len(cfg.headers) && cfg.err == nil; i++ {
		scan(cfg.headers[i])
	}
	return complete
}

// load reports whether there is a header of that name, and reads it if need be.
func (cfg *buildConfig) load(name string) bool {
	for _, fsys := range cfg.folders {
		if cfg.hasHeader(name) || !fs.ValidPath(name) || cfg.err != nil {
			break
		}
		if text, err := fs.ReadFile(fsys, name); err == nil {
			cfg.addHeader(name, string(text))
		} else if !errors.Is(err, fs.ErrNotExist) {
			cfg.err = err
		}
	}
	return cfg.hasHeader(name)
}

// loadAll reads every file that could be a header.
func (cfg *buildConfig) loadAll() {
	for _, fsys := range cfg.folders {
		if cfg.err != nil {
			return
		}
		cfg.err = fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() || cfg.hasHeader(name) || len(name) > maxFileName {
				return err
			}
			text, err := fs.ReadFile(fsys, name)
			if err == nil && !slices.Contains(text, 0) {
				cfg.addHeader(name, string(text))
			}
			return err
		})
	}
}

// takeSpacedFolders moves the folders of -I flags to cfg.folders if one has a space
// in its name, at which drivers would split it. All move, so that their order holds.
func (cfg *buildConfig) takeSpacedFolders() {
	var rest []string
	var folders []fs.FS
	spaced := false
	for i := 0; i < len(cfg.flags); i++ {
		dir, isInclude := strings.CutPrefix(cfg.flags[i], "-I")
		last := i
		if isInclude && dir == "" && i+1 < len(cfg.flags) {
			last, dir = i+1, cfg.flags[i+1]
		} else {
			dir = strings.TrimSpace(dir)
		}
		if isInclude && isFolder(dir) {
			folders, spaced, i = append(folders, os.DirFS(dir)), spaced || strings.ContainsAny(dir, " \t\n\""), last
		} else {
			rest = append(rest, cfg.flags[i])
		}
	}
	if spaced {
		cfg.flags, cfg.folders = rest, append(cfg.folders, folders...)
	}
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}
