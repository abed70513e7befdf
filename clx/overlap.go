package clx

import (
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/safehandle/safehandle/clx/internal/cl"
)

// PoCL before version 6 loads a kernel once for each kind of range, and can abort
// if two of those variants run at once. They are shared by all the contexts in the
// process. An overlap keeps track of the queues that may be running one kernel, and
// makes a launch wait for them unless it has the same range as they all do.
type overlap struct {
	mu    sync.Mutex
	lanes []*lane
	shape cl.NDRange // of the last launch
	mixed bool       // an earlier one, which may not have ended, had another
}

// overlaps is indexed by a hash of the kernel's name. Two that collide only wait more.
var overlaps [1024]overlap

// overlapOf returns nil if launches on d need no watching.
func overlapOf(d *Device, kernelName string) *overlap {
	major, _, _ := strings.Cut(d.DriverVersion, ".")
	if version, _ := strconv.Atoi(major); !d.isPoCL() || d.Kind != CPU || version >= 6 {
		return nil
	}
	return &overlaps[int(crc32.ChecksumIEEE([]byte(kernelName)))%len(overlaps)]
}

// admit returns when a launch on l is safe. The caller holds v.mu until it has enqueued that.
func (v *overlap) admit(l *lane, shape *cl.NDRange) error {
	joined := slices.Contains(v.lanes, l)
	if v.mixed = v.mixed || *shape != v.shape; v.mixed && (len(v.lanes) > 1 || !joined) {
		for _, other := range v.lanes {
			if other != l {
				if err := other.awaitSent(); err != nil {
					return err
				}
			}
		}
		clear(v.lanes)
		v.lanes, v.mixed, joined = v.lanes[:0], joined, false
	}
	if !joined {
		v.lanes = append(slices.DeleteFunc(v.lanes, (*lane).hasEnded), l)
	}
	v.shape = *shape
	return nil
}
