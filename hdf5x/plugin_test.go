package hdf5x_test

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/safehandle/safehandle/hdf5x"
)

// withPlugin runs body in a process of its own, which finds testdata/swapcase.c
// as a plugin. It must be all that the test does. The file's dataset "d" is "AB".
func withPlugin(t *testing.T, flags string, body func(path string)) {
	if path, ok := inSubprocess(); ok {
		body(path)
		return
	}
	path := h5pyFile(t, `
f.create_dataset("d", (2,), "u1", compression=40001, allow_unknown_filter=True).id.write_direct_chunk((0,), b"ab")`)
	dir := t.TempDir()
	build := `cc -shared -fPIC $(pkg-config --cflags hdf5) $1 -o "$0/libswapcase.so" testdata/swapcase.c`
	test := subprocess(t, path)
	test.Env = append(test.Env, "HDF5_PLUGIN_PATH="+dir)
	for _, cmd := range []*exec.Cmd{exec.Command("sh", "-c", build, dir, flags), test} {
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
}

func TestFilterPluginIsUsed(t *testing.T) {
	withPlugin(t, "", func(path string) {
		eachWayToOpen(t, path, func(f *hdf5x.File) { wantEqual(t, must(hdf5x.ReadDataset[byte](f, "d")), []byte("AB")) })
		f := closing(t, must(hdf5x.OpenReadWrite(path)))
		check(t, hdf5x.Write(must(f.OpenDataset("d")), []byte("CD"), nil, nil))
		h5pyCheck(t, f, `assert f["d"].id.read_direct_chunk((0,)) == (0, b"cd")`)
	})
}

func TestPluginsChunkOfTheWrongSizeNeverReachesLibhdf5(t *testing.T) {
	withPlugin(t, "", func(string) {
		f := closing(t, must(hdf5x.OpenReadWrite(h5pyFile(t, `
d = f.create_dataset("d", (64,), "u1", chunks=(64,), compression=40001, allow_unknown_filter=True)
d.id.write_direct_chunk((0,), b"ab")`))))
		d := must(f.OpenDataset("d"))
		wantError(t, hdf5x.Write(d, []byte("C"), []int{60}, []int{1}), nil, "at [0]: damaged chunk")
		wantError(t, d.Resize(60), nil, "at [0]: damaged chunk")
	})
}

func TestSlowPluginBlocksNoOtherFile(t *testing.T) {
	withPlugin(t, "-DWAITS", func(path string) {
		pipe := path + ".pipe"
		check(t, syscall.Mkfifo(pipe, 0o600))
		t.Setenv("SWAPCASE_PIPE", pipe)
		slow := closing(t, must(hdf5x.Open(path)))
		var reading sync.WaitGroup
		reading.Go(func() { wantEqual(t, must(hdf5x.ReadDataset[byte](slow, "d")), []byte("AB")) })
		holds := must(os.OpenFile(pipe, os.O_WRONLY, 0)) // once the plugin has opened it
		timeout := time.AfterFunc(20*time.Second, func() { _ = holds.Close() })
		check(t, hdf5x.WriteDataset(closing(t, must(hdf5x.CreateInMemory())), "d", []int{1}))
		if !timeout.Stop() {
			t.Error("writing another file had to wait for the plugin")
		}
		_ = holds.Close()
		reading.Wait()
	})
}
