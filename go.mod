module github.com/safehandle/safehandle

go 1.26.0

require (
	github.com/ebitengine/purego v0.11.3 // indirect
	github.com/google/gofuzz v1.2.0 // indirect
	github.com/x448/float16 v0.8.4 // indirect
	golang.org/x/mod v0.44.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/tools v0.53.0 // indirect
	pgregory.net/rapid v1.3.0 // indirect
)
