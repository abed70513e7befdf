package clx

import (
	"hash/crc32"
	"slices"
	"sync"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/internal/cl"
)

// PoCL before version 6 loads a kernel once for each kind of range, and can abort
// if two of those variants run at once. They are shared by all the contexts in the
// process. An overlap keeps track of the queues that may be running one kernel, and
// makes a launch wait for them, unless all the launches have the same range.
type overlap struct {
	mu    sync.Mutex
	lanes []*sched.Lane
	shape cl.NDRange // of the last launch
	mixed bool       // an earlier launch, which may still be running, had another shape
}

// overlaps is indexed by a hash of the kernel's name. Two that collide only wait more.
var overlaps [1024]overlap

// overlapOf returns nil if launches on d need no watching.
func overlapOf(d *Device, kernelName string) *overlap {
	if !d.quirks().sharesVariants {
		return nil
	}
	return &overlaps[int(crc32.ChecksumIEEE([]byte(kernelName)))%len(overlaps)]
}

// launch enqueues the kernel on l, behind whatever must end first.
func (v *overlap) launch(l *sched.Lane, o *cl.Order, shape *cl.NDRange, driver *cl.Launcher) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.lanes) == 1 && v.lanes[0] == l {
		v.mixed, v.shape = v.mixed || *shape != v.shape, *shape
		return driver.Launch(o, shape)
	}
	return v.join(l, *o, shape, driver)
}

// join is launch where other queues may have the kernel.
func (v *overlap) join(l *sched.Lane, o cl.Order, shape *cl.NDRange, driver *cl.Launcher) error {
	v.lanes = slices.DeleteFunc(v.lanes, (*sched.Lane).Gone)
	v.mixed, v.shape = len(v.lanes) > 0 && (v.mixed || *shape != v.shape), *shape
	for _, other := range v.lanes {
		if other == l || !v.mixed {
			continue
		}
		marker, err := other.MarkUnlocked()
		defer marker.ReleaseQuietly() //nolint:errcheck // it is ours, so this cannot fail
		switch {
		case err != nil || marker.ID == 0:
		case other.SharesContext(l):
			o.After = append(slices.Clip(o.After), marker.ID)
		default: // an event means nothing in another context
			err = cl.Await(marker)
		}
		if err != nil {
			return err
		}
	}
	if err := driver.Launch(&o, shape); err != nil {
		return err
	}
	if v.mixed { // whatever waits for l now waits for the others too
		clear(v.lanes)
		v.lanes = v.lanes[:0]
	}
	if !slices.Contains(v.lanes, l) {
		v.lanes = append(v.lanes, l)
	}
	return nil
}
