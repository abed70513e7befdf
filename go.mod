module github.com/safehandle/safehandle

go 1.26.0

require (
	github.com/ebitengine/purego v0.11.3
	github.com/google/gofuzz v1.2.0
	github.com/google/pprof v0.0.0-20261118010117-084b33a85f63
	github.com/ianlancetaylor/demangle v0.0.0-20260724033716-83e58baca724
	github.com/klauspost/compress v1.21.0
	github.com/pierrec/lz4/v4 v4.2.1
	github.com/x448/float16 v0.8.4
	golang.org/x/sync v0.25.0
	golang.org/x/sys v0.50.0
	golang.org/x/tools v0.53.0
	pgregory.net/rapid v1.3.0
)

require golang.org/x/mod v0.44.0 // indirect
