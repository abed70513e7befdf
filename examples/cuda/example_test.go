package cuda_test

import (
	"errors"
	"fmt"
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
type texture struct{ bytes int64 }

func (*texture) Release() { fmt.Println("texture released") }

// Values from a binding that exists already need no wrapper, only an owner.
func Example_existingBindings() {
	rawFile, err := os.Open(os.DevNull)
	if err != nil {
		fmt.Println(err)
		return
	}
	file, err := handle.AdoptCloser(rawFile)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer file.Close()

	budget, rawTexture := handle.NewBudget(1<<30), &texture{bytes: 1 << 20}
	tex, err := handle.AdoptReleaser(rawTexture, handle.Parent(file), handle.Weight(budget, rawTexture.bytes))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(file.Close())
	err = tex.Use(func(*texture) error { return nil })
	fmt.Println(errors.Is(err, handle.ErrClosed))
	// Output:
	// texture released
	// <nil>
	// true
}
