package clfuzz_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/internal/cltest"
)

// A kind of object can be made, and adopted from a raw pointer.
type kind struct {
	class  string
	create func(*clx.Context) (lender, error)
	adopt  func(*clx.Context, unsafe.Pointer) (lender, error)
}

func kindOf[T lender](class string, create func(*clx.Context) (T, error), adopt func(*clx.Context, unsafe.Pointer) (T, error)) kind {
	return kind{
		class,
		func(c *clx.Context) (lender, error) { return create(c) },
		func(c *clx.Context, p unsafe.Pointer) (lender, error) { return adopt(c, p) },
	}
}

func buildKernel(c *clx.Context) (*clx.Kernel, error) {
	p, err := c.Build(source)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	return p.Kernel("blend")
}

var kinds = []kind{
	kindOf("Context", func(*clx.Context) (*clx.Context, error) { return clx.Open() },
		func(_ *clx.Context, p unsafe.Pointer) (*clx.Context, error) { return clx.AdoptContext(p) }),
	kindOf("CommandQueue", func(c *clx.Context) (*clx.Queue, error) { return c.NewQueue() }, (*clx.Context).AdoptQueue),
	kindOf("MemObject", func(c *clx.Context) (*clx.Buffer[uint32], error) { return clx.NewBuffer[uint32](c, 3) }, clx.AdoptBuffer[uint32]),
	kindOf("MemObject", func(c *clx.Context) (*clx.Image[uint32], error) {
		return clx.NewImage[uint32](c, pixelFormat, clx.Size{Width: 2, Height: 2, Depth: 2}, clx.ReadOnly)
	}, clx.AdoptImage[uint32]),
	kindOf("Sampler", func(c *clx.Context) (*clx.Sampler, error) { return c.NewSampler(clx.Sampling{}) }, (*clx.Context).AdoptSampler),
	kindOf("Program", func(c *clx.Context) (*clx.Program, error) { return c.Build(source) }, (*clx.Context).AdoptProgram),
	kindOf("Kernel", buildKernel, (*clx.Context).AdoptKernel),
	kindOf("Event", func(c *clx.Context) (*clx.Event, error) {
		q, err := c.NewQueue()
		if err != nil {
			return nil, err
		}
		defer q.Close()
		return q.Mark()
	}, (*clx.Context).AdoptEvent),
}

func TestReferenceCounting(t *testing.T) {
	fuzz.NoLeaks(t, cltest.Ledger(), fuzz.AllowCascade())
	c, other := open(t), open(t)
	for _, k := range kinds {
		original := must(k.create(c))
		id := must(retain(k.class, original))
		want := func(n int, after string) {
			t.Helper()
			// The driver's threads may be about to drop references of their own.
			for began := time.Now(); references(k.class, id) != n; time.Sleep(time.Millisecond) {
				if time.Since(began) > 5*time.Second {
					t.Fatalf("%s has %d references after %s, want %d", k.class, references(k.class, id), after, n)
				}
			}
		}
		check(t, original.Close())
		base := 1
		if k.class == "Context" {
			base = 2 // the ledger keeps a closed context until nothing else does
		}
		want(base, "a retain and Close")
		if err := original.WithPointer(nil); !errors.Is(err, handle.ErrClosed) {
			t.Errorf("lending a closed %s: %v", k.class, err)
		}

		native("clRetain"+k.class, id)
		adopted := must(k.adopt(c, pointer(id)))
		check(t, adopted.WithPointer(func(p unsafe.Pointer) error {
			if uintptr(p) != id {
				t.Errorf("adopted %#x, lent %p", id, p)
			}
			return adopted.Close()
		}))
		want(base, "adopting one and Close")

		if k.class != "Context" {
			native("clRetain"+k.class, id)
			if _, err := k.adopt(other, pointer(id)); !errors.Is(err, clx.ErrInvalid) {
				t.Errorf("adopting a %s into another context: %v", k.class, err)
			}
			want(base, "a failed adoption")
		}
		native("clRelease"+k.class, id)
	}
}

func TestObjectsOfOtherCodeWork(t *testing.T) {
	fuzz.NoLeaks(t, cltest.Ledger(), fuzz.AllowCascade())
	c := open(t)
	q, y := must(c.NewQueue()), must(clx.BufferFrom(c, []uint32{10, 20}))
	var x *clx.Buffer[uint32]
	check(t, c.WithPointer(func(context unsafe.Pointer) (err error) {
		create := func() unsafe.Pointer { return pointer(native("clCreateBuffer", uintptr(context), 1, 8, 0, 0)) }
		if _, err := clx.AdoptBuffer[[3]byte](c, create()); !errors.Is(err, clx.ErrInvalid) {
			t.Errorf("a buffer of partial elements: %v", err)
		}
		if _, err := clx.AdoptImage[uint32](c, create()); !errors.Is(err, clx.ErrInvalid) {
			t.Errorf("a buffer as an image: %v", err)
		}
		if _, err := c.AdoptEvent(pointer(native("clCreateUserEvent", uintptr(context), 0))); !errors.Is(err, clx.ErrInvalid) {
			t.Errorf("a user event: %v", err)
		}
		x, err = clx.AdoptBuffer[uint32](c, create())
		return err
	}))
	if used := c.Budget().Used(); used != 16 {
		t.Errorf("%d bytes are charged", used)
	}

	// Run must not trust the arguments that it set before the kernel was lent.
	k, got := must(buildKernel(c)), make([]uint32, 2)
	check(t, errors.Join(x.Fill(q, 1), q.Run(k, clx.Global(2), x, y, 2), k.WithPointer(func(p unsafe.Pointer) error {
		a := uint32(1000)
		native("clSetKernelArg", uintptr(p), 2, 4, uintptr(unsafe.Pointer(&a)))
		return nil
	}), q.Run(k, clx.Global(2), x, y, 2), x.Read(q, got)))
	if !slices.Equal(got, []uint32{34, 64}) {
		t.Errorf("got %v", got)
	}
}

func TestAdoptedKernelsAreCheckedOrSayWhyNot(t *testing.T) {
	fuzz.NoLeaks(t, cltest.Ledger(), fuzz.AllowCascade())
	c := open(t)
	q, out := must(c.NewQueue()), must(clx.NewBuffer[float32](c, 1))
	p := must(c.Build("typedef REAL real; kernel void k(global real *out, real v) { *out = v; }", clx.Flags("-DREAL=float")))
	adopt := func(p *clx.Program, name string) (*clx.Kernel, error) {
		return c.AdoptKernel(pointer(must(retain("Kernel", must(p.Kernel(name))))))
	}
	for _, k := range []*clx.Kernel{must(adopt(p, "k")), must(must(c.AdoptProgram(pointer(must(retain("Program", p))))).Kernel("k"))} {
		check(t, q.Run(k, clx.Global(1), out, float32(1)))
		if err := q.Run(k, clx.Global(1), out, clx.Raw(1.0)); !errors.Is(err, clx.ErrInvalid) {
			t.Errorf("got %v", err)
		}
	}
	// PoCL reports this option in a form that it does not accept, so the source cannot be built again.
	flushing := must(c.Build("typedef float real; kernel void k(real v) {}", clx.Flags("-cl-denorms-are-zero")))
	check(t, q.Run(must(must(c.AdoptProgram(pointer(must(retain("Program", flushing))))).Kernel("k")), clx.Global(0), clx.Raw(float32(1))))

	_, err := adopt(must(c.LoadBinary(binary())), "blend")
	if err != nil && !strings.Contains(err.Error(), "made from a binary, or linked") || err == nil && onDriver(c, "Intel") {
		t.Errorf("a kernel from a binary gave %v", err)
	}
}
