//go:build unix

package handle_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/safehandle/safehandle/handle"
)

func Example() {
	fd, err := handle.New(
		func() (int, error) { return syscall.Open(os.DevNull, syscall.O_WRONLY, 0) },
		syscall.Close,
	)
	if err != nil {
		panic(err)
	}
	defer fd.Close()

	n, err := handle.Get(fd, func(fd int) (int, error) {
		return syscall.Write(fd, []byte("hello")) // fd cannot be closed under this call
	})
	fmt.Println(n, err)
	// Output: 5 <nil>
}

func free(name string) error {
	fmt.Println("free", name)
	return nil
}

func ExampleParent() {
	db := handle.Own("database", free)
	stmt, err := handle.Adopt("statement", free, handle.Parent(db))
	if err != nil {
		panic(err)
	}
	fmt.Println(db.Close())
	fmt.Println(stmt.Use(func(string) error { return nil })) //handlecheck:ignore shows the error
	// Output:
	// free statement
	// free database
	// <nil>
	// handle: closed
}

func ExampleScope() {
	connect := func() (err error) {
		var s handle.Scope
		defer s.End(&err)

		s.Add(handle.Own("socket", free))
		s.Add(handle.Own("session", free))
		if err := logIn(); err != nil {
			return err // closes both
		}
		s.Keep()
		return nil
	}
	fmt.Println(connect())
	// Output:
	// free session
	// free socket
	// wrong password
}

func logIn() error { return errors.New("wrong password") }

func ExampleBudget() {
	budget := handle.NewBudget(1000)
	a, err := handle.Adopt("a", free, handle.Weight(budget, 600))
	if err != nil {
		panic(err)
	}
	defer a.Close()
	b, err := handle.Adopt("b", free, handle.Weight(budget, 600))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer b.Close()
	// Output:
	// free b
	// handle: over budget: 600 bytes wanted, 600 of 1000 in use
	// free a
}

func ExampleAdoptCloser() {
	f, err := os.Open(os.DevNull)
	if err != nil {
		panic(err)
	}
	file, err := handle.AdoptCloser(f, handle.Name("null device"))
	if err != nil {
		panic(err)
	}
	defer file.Close()
	fmt.Println(handle.Get(file, func(f *os.File) ([]byte, error) { return io.ReadAll(f) }))
	// Output: [] <nil>
}

func ExampleNewOn() {
	thread := handle.NewThread()
	defer thread.Close()

	ctx, err := handle.NewOn(thread, func() (string, error) { return "context", nil }, free)
	if err != nil {
		panic(err)
	}
	defer ctx.Close()
	fmt.Println(ctx.Use(func(string) error { return nil })) // on that thread, like the release
	// Output:
	// <nil>
	// free context
}
