//go:build !(amd64 || arm64 || loong64 || ppc64le || riscv64)

package convert

// Elsewhere the conversions would give wrong values, so refuse to compile.
var _ int = "hdf5x needs a little-endian 64-bit machine"
