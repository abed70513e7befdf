package science

import (
	"context"
	"errors"
	"slices"
	"unsafe"

	"github.com/safehandle/safehandle/clx"
)

func contextNeverClosed() error {
	c, err := clx.Open() // want `c is neither closed`
	if err != nil {
		return err
	}
	q, _ := c.NewQueue()
	b, _ := clx.NewBuffer[float32](c, 8)
	defer b.Close()
	return b.Fill(q, 1)
}

func argumentsAfterClose(q *clx.Queue, k *clx.Kernel, b *clx.Buffer[float32]) {
	b.Close()
	b.Read(q, nil)             // want `use of b after Close`
	q.Run(k, clx.Global(1), b) // want `use of b after Close`
	k.Close()
	q.Run(k, clx.Global(1)) // want `use of k after Close`
}

func queueOutlivesItsContext() error {
	c, _ := clx.Open()
	q, _ := c.NewQueue()
	c.Close()
	return q.Finish() // want `use of q after Close of c`
}

func mappingEscapes(q *clx.Queue, b *clx.Buffer[float32]) (out []float32, mem unsafe.Pointer) {
	b.Map(q, clx.ReadOnly, func(s []float32) error {
		out = s[:4] // want `borrowed from Map escapes`
		out = slices.Clone(s)
		return nil
	})
	b.WithPointer(func(p unsafe.Pointer) error {
		mem = p // want `borrowed from WithPointer escapes`
		return nil
	})
	return
}

type engine struct {
	c *clx.Context
	q *clx.Queue
}

func newEngine() (*engine, error) {
	c, err := clx.Open()
	if err != nil {
		return nil, err
	}
	q, err := c.NewQueue()
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return &engine{c, q}, nil
}

func (e *engine) shutDown() { e.c.Close() }

func engines() {
	a, _ := newEngine()
	defer a.shutDown()
	b, _ := newEngine()
	defer b.c.Close()
	c, _ := newEngine() // want `c is neither closed`
	c.q.Finish()
}

// All that follows is fine.

func workOutlivesWhatItUses(ctx context.Context, source string) (int, error) {
	c, err := clx.Open()
	if errors.Is(err, clx.ErrNoDriver) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer c.Close()
	q, _ := c.NewQueue()
	p, _ := c.Build(source)
	k, _ := p.Kernel("k")
	p.Close()
	b, _ := clx.BufferFrom(c, []int32{1})
	done, _ := q.RunAsync(k, clx.Global(1), b)
	b.Close()
	q.Close()
	return b.Len(), done.Wait(ctx)
}
