# Each target installs the Debian packages that it lacks.
RUN_PACKAGES  = gcc libc6-dev pkg-config libhdf5-dev libdeflate-dev ocl-icd-libopencl1 pocl-opencl-icd
TEST_PACKAGES = $(RUN_PACKAGES) g++ python3-h5py hdf5-tools opencl-c-headers ocl-icd-opencl-dev python3-pyopencl \
	libsqlite3-0 netcdf-bin python3-xarray python3-netcdf4

TOOLS = $(CURDIR)/build/bin

# Property tests repeat exactly, unless RAPID_SEED=0 asks for a random seed.
export RAPID_SEED ?= 1

.PHONY: demo test test-race test-cgocheck test-asan test-oclgrind test-arm64 test-hdf5-versions
.PHONY: test-corpus test-crashes test-nocgo test-hdf5plugin test-readers test-opencl-drivers mutants
.PHONY: fuzz soak bench lint linters deps

demo:
	@scripts/deps $(RUN_PACKAGES)
	@mkdir -p build
	go run ./examples/pipeline -dir build

# hdf5x takes longest, so it starts first.
test: deps
	go test ./hdf5x ./...

deps:
	@scripts/deps $(TEST_PACKAGES)

# These repeat a few calls until memory or a disk fills. Under a checker that takes
# minutes, and shows nothing that the other tests do not.
UNCHECKED = -skip 'TestMemoryStaysFlat|TestFullDiskLoses'

# The packages that share anything between goroutines.
test-race: deps
	go test -race $(UNCHECKED) ./handle/... ./hdf5x/... ./clx/... ./internal/cl ./fuzz ./fuzz/*fuzz ./fuzz/malloc ./examples/cuda

test-cgocheck: deps
	GOEXPERIMENT=cgocheck2 go test ./hdf5x/... ./clx/... ./internal/cl ./fuzz/hdf5fuzz/... ./fuzz/clfuzz/...

test-asan: deps
	go test -asan $(UNCHECKED) ./hdf5x/... ./fuzz/hdf5fuzz/... ./fuzz/malloc

test-oclgrind: deps
	@scripts/deps oclgrind
	scripts/oclgrind-test

test-arm64:
	@scripts/deps qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
	CGO_ENABLED=0 GOARCH=arm64 go vet ./clx/... ./internal/cl ./fuzz ./fuzz/clfuzz
	scripts/arm64-test

# HDF5 1.14 and 2.x, from conda-forge. Needs micromamba.
test-hdf5-versions: deps
	scripts/hdf5-matrix

# h5py on HDF5 2 with hdf5plugin, from conda-forge, as the judge. Needs micromamba.
test-hdf5plugin: deps
	scripts/hdf5plugin-test

# Copies, opened by netCDF, pandas, AnnData and others from conda-forge. Needs micromamba.
test-readers: deps
	scripts/readers-test

# Intel's CPU runtime, which needs micromamba, and Mesa's Rusticl.
DRIVERS ?= intel rusticl
test-opencl-drivers: deps
	scripts/drivers-test $(DRIVERS)

# Every operation, over a folder of files that other software wrote.
CORPUS_TESTS ?= Corpus
test-corpus: deps
	@test -d "$(CORPUS)" || { echo "Usage: make test-corpus CORPUS=/path/to/hdf5/files"; exit 2; }
	SAFEHANDLE_CORPUS="$(CORPUS)" go test -run '$(CORPUS_TESTS)' ./hdf5x ./hdf5x/internal/format

test-nocgo: deps
	scripts/nocgo-test

# Real kills, and the proof that the crash sweep can fail.
KILLS ?= 24
test-crashes: deps
	SAFEHANDLE_KILLS=$(KILLS) go test -v -count=1 -timeout=0 -run TestKilledWriter ./hdf5x
	SAFEHANDLE_CRASH_MUTANTS=1 go test -v -run WithoutEachProtection ./fuzz/hdf5fuzz

# Removes each clean-up in turn, and requires a sweep to fail. See internal/mutants.
mutants: deps
	go run ./internal/mutants -tests ./fuzz/hdf5fuzz ./hdf5x/...
	go run ./internal/mutants -tests ./fuzz/clfuzz ./clx/... ./internal/cl

# FUZZTIME, FUZZ and SAFEHANDLE_SHARD apply; see scripts/fuzz.
fuzz: deps
	@scripts/fuzz

# The first run has glibc's default settings. The second turns off what glibc keeps
# for each thread, and so can see a much smaller leak.
SOAKTIME ?= 10m
soak: deps
	GLIBC_TUNABLES= SAFEHANDLE_SOAK=$(SOAKTIME) go test -v -count=1 -timeout=0 ./internal/soak
	SAFEHANDLE_SOAK=$(SOAKTIME) go test -v -count=1 -timeout=0 ./internal/soak

bench: deps
	go run ./bench $(BENCHFLAGS)

linters: $(TOOLS)/golangci-lint $(TOOLS)/actionlint

lint: deps linters
	@files=$$(gofmt -l .) && test -z "$$files" || { echo "gofmt would change: $$files"; exit 1; }
	go mod tidy -diff
	go vet ./...
	go build -o $(TOOLS)/ ./cmd/handlecheck
	go vet -vettool=$(TOOLS)/handlecheck ./...
	$(TOOLS)/golangci-lint run
	$(TOOLS)/actionlint

$(TOOLS)/golangci-lint:
	GOBIN=$(TOOLS) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

$(TOOLS)/actionlint:
	GOBIN=$(TOOLS) go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
