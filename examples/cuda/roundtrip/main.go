// Roundtrip copies a message to the first CUDA device and back.
//
//	go run ./examples/cuda/roundtrip [-driver libcuda.so.1]
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"

	"github.com/safehandle/safehandle/examples/cuda"
)

func main() {
	log.SetFlags(0)
	path := flag.String("driver", "libcuda.so.1", "the driver's shared `library`")
	flag.Parse()
	if err := run(*path); err != nil {
		log.Fatal(err)
	}
}

func run(path string) (err error) {
	driver, err := cuda.LoadFile(path)
	if err != nil {
		return err
	}
	ctx, err := driver.NewContext(0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, ctx.Close()) }()

	message := []byte("to the device and back")
	memory, err := ctx.Alloc(len(message))
	if err != nil {
		return err
	}
	defer memory.Close()
	if err := memory.Write(message); err != nil {
		return err
	}
	back := make([]byte, memory.Len())
	if err := memory.Read(back); err != nil {
		return err
	}
	fmt.Printf("%s\n", back)
	return nil
}
