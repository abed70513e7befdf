package clx

import (
	"errors"
	"runtime"
	"sync"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/internal/cl"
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
	size, lane := 2*min(max(s.minBytes/4, 4096), maxSlot), c.service.lane
	release := func(st *stage) error { return errors.Join(unmap(lane, st.buffer, st.memory), st.buffer.Release()) }
	var err error
	s.h, err = handle.New(func() (_ *stage, err error) {
		st := new(stage)
		if st.buffer, err = cl.CreateBuffer(c.raw, cl.MEM_READ_WRITE|cl.MEM_ALLOC_HOST_PTR, size, nil); err != nil {
			return nil, err
		}
		err = await(lane.Insert(&sched.Work{Watcher: sched.Caller}, nil, func(o cl.Order) (err error) {
			st.memory, err = cl.Map(o, st.buffer, cl.MAP_READ|cl.MAP_WRITE, 0, size)
			return err
		}))
		if err != nil {
			return nil, errors.Join(err, release(st))
		}
		return st, nil
	}, release, handle.Parent(c.service.h), handle.Name("clx staging memory"))
	return s, err
}

// takes reports whether a transfer of host should be staged.
func (s *stager) takes(host []byte) bool {
	return s != nil && len(host) >= s.minBytes && !mappings.contain(host)
}

// transfer is a blocking cl.Transfer.
func (s *stager) transfer(q *Queue, u use, d cl.Direction, offset int, host []byte) error {
	return q.ctx.borrowAll(q, []use{u}, func() error {
		return s.h.Use(func(st *stage) error {
			var turn *sched.Reservation
			uses := []sched.Use{{Object: u.raw, Span: u.span}}
			err := q.withWaitList(func(after []*sched.Command) (err error) {
				turn, err = q.lane.Reserve(after, uses)
				return err
			})
			if err != nil {
				return err
			}
			return turn.Run(func() error { return st.pump(q.lane, uses, d, offset, host) })
		})
	})
}

// pump keeps the device busy with one slot while the cores copy the other.
func (st *stage) pump(lane *sched.Lane, uses []sched.Use, d cl.Direction, offset int, host []byte) (err error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	var moving [2]*sched.Command
	size := len(st.memory) / 2
	pieces := (len(host) + size - 1) / size
	piece := func(i int) (ordinary, slot []byte) {
		ordinary = host[i*size : min((i+1)*size, len(host))]
		return ordinary, st.memory[i%2*size:][:len(ordinary)]
	}
	for i := range pieces + 2 {
		c := &moving[i%2]
		if *c != nil { // the piece that was in this slot, which must end even after an error
			if err, *c = errors.Join(err, await(*c, nil)), nil; err == nil && d == cl.ToHost {
				parallelCopy(piece(i - 2))
			}
		}
		if i < pieces && err == nil {
			ordinary, slot := piece(i)
			if d == cl.ToDevice {
				parallelCopy(slot, ordinary)
			}
			w := sched.Work{Name: describe(d).name, Bytes: len(slot), Watcher: sched.Caller, Host: slot}
			*c, err = lane.Insert(&w, uses, func(o cl.Order) error { return cl.Transfer(o, d, uses[0].Object, offset+i*size, slot) })
		}
	}
	return err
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
