package cuda_test

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/safehandle/safehandle/examples/cuda"
	"github.com/safehandle/safehandle/handle"
)

func ExampleLoadFile() {
	_, err := cuda.LoadFile("/nowhere/libcuda.so.1")
	if errors.Is(err, cuda.ErrNoDriver) {
		fmt.Println("computing on the CPU instead")
	}
	// Output: computing on the CPU instead
}

// A texture stands for another binding's type, with a bare Release method.
type texture struct{ pixels []byte }

func newTexture() (*texture, error) { return new(texture), nil }

func (t *texture) Load(r io.Reader) (err error) {
	t.pixels, err = io.ReadAll(r)
	return err
}

func (*texture) Release() { fmt.Println("texture released") }

// Values from a binding that exists already need no wrapper, only an owner.
func Example_existingBindings() {
	file, err := handle.From(os.Open(os.DevNull)).Adopt(handle.CallClose)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer file.Close()

	tex, err := handle.From(newTexture()).Adopt(handle.CallRelease, handle.Parent(file))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer tex.Close()

	err = handle.Use2(file, tex, func(f *os.File, t *texture) error { return t.Load(f) })
	fmt.Println(err)
	// Output:
	// <nil>
	// texture released
}
