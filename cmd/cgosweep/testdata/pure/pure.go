package pure

import "github.com/ebitengine/purego"

var (
	strdup func(string) uintptr
	strlen func(uintptr) int
	free   func(uintptr)
)

func init() {
	libc, err := purego.Dlopen("libc.so.6", purego.RTLD_NOW)
	if err != nil {
		panic(err)
	}
	purego.RegisterLibFunc(&strdup, libc, "strdup")
	purego.RegisterLibFunc(&strlen, libc, "strlen")
	purego.RegisterLibFunc(&free, libc, "free")
}

func Length(s string) int {
	text := strdup(s) // want: unchecked NULL
	defer free(text)
	return strlen(text)
}

func Forget() {
	strdup("text") // want: leak
}
