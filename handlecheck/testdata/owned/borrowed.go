package owned

import (
	"os"
	"syscall"

	"github.com/safehandle/safehandle/handle"
)

type descriptor = *handle.Owned[int]

func touchFD(int) error { return nil }

func madeInsideGet(h, existing descriptor) error {
	twin, err := handle.Get(h, func(fd int) (descriptor, error) { // want `twin is neither closed`
		return handle.From(syscall.Dup(fd)).Adopt(syscall.Close)
	})
	if err != nil {
		return err
	}
	same, _ := handle.Get(h, func(int) (descriptor, error) { return existing, nil })
	same.Use(touchFD)
	child, _ := handle.Get(h, func(fd int) (descriptor, error) { return handle.Adopt(fd, touchFD, handle.Parent(h)) })
	h.Close()
	child.Use(touchFD) // want `use of child after Close of h`
	return twin.Use(touchFD)
}

func duplicate(fd int) (descriptor, error) { return handle.From(syscall.Dup(fd)).Adopt(syscall.Close) }

func madeByANamedCallback(h descriptor) error {
	twin, _ := handle.Get(h, duplicate) // want `twin is neither closed`
	return twin.Use(touchFD)
}

type socket struct{ h descriptor }

func (s socket) send() error { return s.h.Use(touchFD) }

func wrappedOnTheSpot(parent descriptor, thread *handle.Thread) {
	h, _ := handle.Adopt(1, touchFD, handle.Parent(parent))
	s := socket{h}
	parent.Close()
	s.send() // want `use of s after Close of parent`

	bound, _ := handle.NewOn(thread, func() (int, error) { return 1, nil }, touchFD)
	thread.Close()
	bound.Use(touchFD) // want `use of bound after Close of thread`
}

type refCounted struct{ log *os.File }

func (*refCounted) Retain()  {}
func (*refCounted) Release() {}

func destroyWidget(int) error { return nil }
func bytesFree(int) int       { return 0 }

func releasedInsideUse(file *handle.Owned[*os.File], fd descriptor, c *handle.Owned[*refCounted]) {
	file.Use(func(f *os.File) error { return f.Close() }) // want `borrowed from Use is released by Close`
	file.Use((*os.File).Close)                            // want `borrowed from Use is released by Close`
	fd.Use(syscall.Close)                                 // want `borrowed from Use is released by Close`
	handle.Use2(fd, c, func(fd int, c *refCounted) error {
		defer c.Release()        // want `borrowed from Use2 is released by Release`
		return syscall.Close(fd) // want `borrowed from Use2 is released by Close`
	})
	widget := handle.Own(1, destroyWidget)
	defer widget.Close()
	widget.Use(func(w int) error { return destroyWidget(w) }) // want `released by destroyWidget`

	widget.Use(func(w int) error { bytesFree(w); return widget.Close() })
	c.Use(func(c *refCounted) error { return c.log.Close() })
	c.Use(func(c *refCounted) error { c.Retain(); defer c.Release(); return nil })
	fd.Use(func(fd int) error { twin, _ := syscall.Dup(fd); return syscall.Close(twin) })
}

func severalAtOnce(a descriptor, b *handle.Bound[[]byte]) (kept []byte) {
	a.Close()
	handle.Use2(a, b, func(_ int, data []byte) error { // want `use of a after Close`
		kept = data // want `borrowed from Use2 escapes`
		return nil
	})
	return kept
}
