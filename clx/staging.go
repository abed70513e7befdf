package clx

import (
	"errors"
	"runtime"
	"sync"

	"github.com/safehandle/safehandle/clx/internal/cl"
	"github.com/safehandle/safehandle/handle"
)

// A stager moves large transfers through two slots of pinned memory. A discrete
// GPU's driver stages ordinary memory too, but on one thread, which is several
// times slower than the link.
type stager struct {
	minBytes int
	h        *handle.Owned[*stage]
}

type stage struct {
	mu     sync.Mutex
	buffer cl.Object
	memory []byte // mapped for the life of the context
}

const (
	defaultStaging = 32 << 20
	maxSlot        = 8 << 20
	minCopy        = 512 << 10 // less is not worth a goroutine
)

func (c *Context) newStager(minBytes *int) (*stager, error) {
	s := new(stager)
	if minBytes != nil {
		s.minBytes = *minBytes
	} else if c.device.isDiscreteGPU() {
		s.minBytes = defaultStaging
	}
	if s.minBytes <= 0 {
		return nil, nil
	}
	size, queue := 2*min(max(s.minBytes/4, 4096), maxSlot), c.service.raw
	var err error
	s.h, err = handle.New(func() (*stage, error) {
		buffer, err := cl.CreateBuffer(c.raw, cl.MEM_READ_WRITE|cl.MEM_ALLOC_HOST_PTR, size, nil)
		if err != nil {
			return nil, err
		}
		memory, err := cl.Map(queue, buffer, cl.MAP_READ|cl.MAP_WRITE, 0, size)
		if err != nil {
			return nil, errors.Join(err, buffer.Release())
		}
		return &stage{buffer: buffer, memory: memory}, nil
	}, func(st *stage) error {
		return errors.Join(cl.Unmap(queue, st.buffer, st.memory), st.buffer.Release())
	}, handle.Parent(c.service.h), handle.Name("clx staging memory"))
	return s, err
}

// takes reports whether a transfer of host should be staged.
func (s *stager) takes(host []byte) bool {
	return s != nil && len(host) >= s.minBytes && !mappings.contain(host)
}

// transfer is a blocking cl.Transfer.
func (s *stager) transfer(o cl.Order, d cl.Direction, buffer cl.Object, offset int, host []byte) error {
	return s.h.Use(func(st *stage) error {
		// Earlier commands may be using host, which is about to be touched out of turn.
		if err := cl.Finish(o.Queue); err != nil {
			return err
		}
		st.mu.Lock()
		defer st.mu.Unlock()
		return st.pump(o.Queue, d, buffer, offset, host)
	})
}

// pump keeps the device busy with one slot while the cores copy the other.
func (st *stage) pump(queue cl.Object, d cl.Direction, buffer cl.Object, offset int, host []byte) (err error) {
	var events [2]cl.Object
	defer func() {
		if err != nil {
			err = errors.Join(err, cl.Drain(queue), cl.ReleaseAll(events[:]))
		}
	}()
	size := len(st.memory) / 2
	pieces := (len(host) + size - 1) / size
	piece := func(i int) (ordinary, slot []byte) {
		ordinary = host[i*size : min((i+1)*size, len(host))]
		return ordinary, st.memory[i%2*size:][:len(ordinary)]
	}
	for i := range pieces + 2 {
		event := &events[i%2]
		if i >= 2 { // retire the piece that was in this slot
			if _, err := cl.Wait(*event); err != nil {
				return err
			}
			if d == cl.ToHost {
				parallelCopy(piece(i - 2))
			}
			err, *event = event.Release(), cl.Object{}
			if err != nil {
				return err
			}
		}
		if i < pieces {
			ordinary, slot := piece(i)
			if d == cl.ToDevice {
				parallelCopy(slot, ordinary)
			}
			if err := cl.Transfer(cl.Order{Queue: queue, Event: event}, d, buffer, offset+i*size, slot); err != nil {
				return err
			}
			if err := cl.Flush(queue); err != nil {
				return err
			}
		}
	}
	return nil
}

func parallelCopy(dst, src []byte) {
	workers := max(min(runtime.GOMAXPROCS(0), 8, len(src)/minCopy), 1)
	share := (len(src) + workers - 1) / workers
	var wg sync.WaitGroup
	for start := share; start < len(src); start += share {
		wg.Go(func() { copy(dst[start:], src[start:min(start+share, len(src))]) })
	}
	copy(dst, src[:share])
	wg.Wait()
}
