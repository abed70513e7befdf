package format

import (
	"bytes"
	"testing"
)

func FuzzFile(f *testing.F) {
	for _, data := range append(randomFiles(f, "40", "9"), everyStructure(f)) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) { survive(t, bytes.Clone(data)) })
}
