package clx_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/safehandle/safehandle/clx"
)

func TestDevicesHaveLimitsAndExtensions(t *testing.T) {
	devices := must(clx.Devices())
	count := 0
	for _, p := range must(clx.Platforms()) {
		count += len(must(p.Devices()))
	}
	if count != len(devices) {
		t.Errorf("platforms have %d devices, Devices has %d", count, len(devices))
	}
	for _, d := range devices {
		if d.Name == "" || !strings.HasPrefix(d.Version, "OpenCL ") || d.ComputeUnits < 1 || d.MaxWorkItemSizes[2] < 1 ||
			d.MaxAllocation < 1<<20 || d.GlobalMemory < d.MaxAllocation || d.LocalMemory < 1024 || d.Alignment < 64 ||
			!d.HasExtension("cl_khr_global_int32_base_atomics") || d.HasExtension("cl_khr") {
			t.Errorf("implausible device: %#v", d)
		}
	}
	wantErr(t, errOf(clx.Platform{}.Devices()), clx.ErrInvalid)
}

func TestChoosingADevice(t *testing.T) {
	d := must(clx.Devices())[0]
	opens := func(opts ...clx.ContextOption) {
		t.Helper()
		c := must(clx.Open(opts...))
		defer c.Close()
		if got := c.Device(); got.Kind != d.Kind {
			t.Errorf("opened %v, want one like %v", got, d)
		}
	}
	opens(clx.OnDevice(d))
	opens(clx.OfKind(d.Kind))
	opens(clx.Named(strings.ToUpper(d.Name)), clx.OfKind(d.Kind))
	wantErr(t, errOf(clx.Open(clx.Named("abacus"))), clx.ErrNoDevice, "abacus", d.Name)
	wantErr(t, errOf(clx.Open(clx.OnDevice(clx.Device{}))), clx.ErrNoDevice)
	for _, value := range []string{"0", d.Kind.String(), d.Name} {
		t.Setenv("SAFEHANDLE_OPENCL_DEVICE", value)
		opens()
	}
	t.Setenv("SAFEHANDLE_OPENCL_DEVICE", "99")
	wantErr(t, errOf(clx.Open()), clx.ErrNoDevice, "SAFEHANDLE_OPENCL_DEVICE=99")
	opens(clx.OnDevice(d)) // an option wins
}

func TestGoroutinesStartTheDriverTogether(t *testing.T) {
	if !inChild(t) {
		return
	}
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			c, err := clx.Open()
			if err := errors.Join(err, c.Close()); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

func TestNoLoaderSaysWhatToInstall(t *testing.T) {
	if inChild(t, "SAFEHANDLE_OPENCL_LIBRARY="+filepath.Join(t.TempDir(), "libOpenCL.so.1")) {
		wantErr(t, errOf(clx.Devices()), clx.ErrNoDriver, "ocl-icd-libopencl1")
		wantErr(t, errOf(clx.Open()), clx.ErrNoDriver)
	}
}

func TestNoPlatformSaysWhatToInstall(t *testing.T) {
	if inChild(t, "SAFEHANDLE_OPENCL_LIBRARY=", "OCL_ICD_VENDORS="+t.TempDir()) {
		wantErr(t, errOf(clx.Open()), clx.ErrNoDriver, "pocl-opencl-icd")
	}
}

func buildLibrary(t *testing.T, source string, flags ...string) string {
	library := filepath.Join(t.TempDir(), "library.so")
	if out, err := exec.Command("cc", append(flags, "-shared", "-fPIC", "-o", library, "testdata/"+source)...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return library
}

func buildStub(t *testing.T, flags ...string) (env string) {
	return "SAFEHANDLE_OPENCL_LIBRARY=" + buildLibrary(t, "stub.c", flags...)
}

func TestMissingFunctionIsUnsupported(t *testing.T) {
	if inChild(t, buildStub(t, "-DRESULT=0")) {
		wantErr(t, errOf(clx.Devices()), errors.ErrUnsupported, "clGetPlatformInfo")
	}
}

func TestUnknownCodeIsReported(t *testing.T) {
	if inChild(t, buildStub(t, "-DRESULT=-9876")) {
		_, err := clx.Devices()
		wantErr(t, err, nil, "clx: list devices: clGetPlatformIDs: unknown OpenCL error (-9876)")
		if e, _ := errors.AsType[*clx.Error](err); e.Call != "clGetPlatformIDs" || e.Code != -9876 {
			t.Errorf("got %#v", e)
		}
	}
}

func TestBuildsWithoutCgoAndForArm64(t *testing.T) {
	cmd := exec.Command("go", "build", ".")
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOARCH=arm64", "GOOS=linux", "GOFLAGS=")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestOldOrBrokenDriverDoesNotHideAGoodOne(t *testing.T) {
	if os.Getenv("SAFEHANDLE_TEST_CHILD") != "" {
		c := must(clx.Open())
		defer c.Close()
		if all := must(clx.Devices()); len(all) != 3 || !onDriver(c, "Portable") {
			t.Errorf("opened %v of %v", c.Device(), all)
		}
		wantErr(t, errOf(clx.Open(clx.Named("old"))), errors.ErrUnsupported, "1.2 is needed")
		return
	}
	vendors := t.TempDir()
	check(t, os.WriteFile(filepath.Join(vendors, "pocl.icd"), []byte("libpocl.so.2\n"), 0o600))
	for _, fault := range []string{"OLD", "NO_CONTEXT", "NO_DEVICES"} {
		check(t, os.WriteFile(filepath.Join(vendors, fault+".icd"), []byte(buildLibrary(t, "vendor.c", "-D"+fault)+"\n"), 0o600))
	}
	inChild(t, "SAFEHANDLE_OPENCL_LIBRARY=", "SAFEHANDLE_OPENCL_DEVICE=", "OCL_ICD_VENDORS="+vendors)
}
