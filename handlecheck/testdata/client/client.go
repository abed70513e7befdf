// Package client knows the wrapper only through facts.
package client

import (
	"unsafe"

	"github.com/safehandle/safehandle/handlecheck/testdata/wrapper"
)

func leaks() error {
	d, err := wrapper.Open("a") // want `d is neither closed`
	if err != nil {
		return err
	}
	b, err := wrapper.NewBuffer[int](d)
	if err != nil {
		return err
	}
	defer b.Close()
	s, _ := d.NewStream() // want `s is neither closed`
	s.Sync()
	r, _ := wrapper.OpenResource() // want `r is neither closed`
	wrapper.Check(r)
	c, _ := wrapper.OpenCloser() // want `c is neither closed`
	_ = c
	return d.Ping()
}

func usesAfterClose(r wrapper.Resource, s wrapper.Stream) {
	d, _ := wrapper.Open("a")
	b, _ := wrapper.NewBuffer[int](d)
	d.Close()
	d.Name()
	d.Ping()                  // want `use of d after Close`
	wrapper.NewBuffer[int](d) // want `use of d after Close`
	b.Map(nil)                // want `use of b after Close of d`
	r.Close()
	r.Ping()         // want `use of r after Close`
	wrapper.Check(r) // want `use of r after Close`
	s.Free()
	s.Sync() // want `use of s after Free`
}

func escapes(d *wrapper.Device, b *wrapper.Buffer[float32]) (raw unsafe.Pointer, out []float32, n int, labels []string) {
	d.WithRaw(func(p unsafe.Pointer) error {
		raw = p // want `borrowed from WithRaw escapes`
		return nil
	})
	b.Map(func(offset int, data []float32) error {
		out = data // want `borrowed from Map escapes`
		out[0], n = data[0], offset
		return nil
	})
	b.Labels(func(l []string) { labels = l })
	return
}

func fine(theirs *wrapper.Buffer[int]) {
	a, _ := wrapper.Open("a")
	defer a.Close()
	b, _ := wrapper.NewBuffer[int](a)
	b.Map(nil)

	c, _ := wrapper.Open("c")
	c.Finish()

	d, _ := wrapper.Open("d")
	defer wrapper.NewSession(d).Close()

	e, f := wrapper.Default(), theirs.Device()
	e.Ping()
	f.Close()
	f.Reconnect()
	f.Ping()
}
