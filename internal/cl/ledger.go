package cl

import "sync"

// The driver cannot list its objects, so leaks are found in two ways. Each Class
// counts the references that this package holds. And on most drivers everything
// holds a reference to a root, which is a context, a queue or a program: events
// count on their queue, kernels on their program, and the rest on their context.
// So the driver's counts for the roots show what other code has leaked too.
var ledger = roots{
	owned: map[Object]int{}, retired: map[Object]bool{}, shared: map[Object]*sharing{}, devices: map[Device]*sharing{},
}

type roots struct {
	mu       sync.Mutex
	owned    map[Object]int      // how many references this package holds
	retired  map[Object]bool     // closed contexts, each kept by a reference of the ledger's
	shared   map[Object]*sharing // open contexts that other code can reach
	devices  map[Device]*sharing
	uses     int // how often devices were looked for, or a context was shared
	watching bool
}

// A Device names a device and its platform.
type Device struct{ Platform, ID uintptr }

// A sharing counts the contexts of one device that other code could reach.
type sharing struct{ begun, ended int }

func (r *roots) add(o Object) {
	if o.Class.held.Add(1); o.Class.root {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.owned[o]++
	}
}

// remove is called before a release.
func (r *roots) remove(o Object) {
	if o.Class.held.Add(-1); !o.Class.root {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.owned[o]--; r.owned[o] > 0 {
		return
	}
	delete(r.owned, o)
	if s := r.shared[o]; s != nil {
		s.ended++
		delete(r.shared, o)
	}
	// Whatever leaked in a context can only be counted while it is safe to ask.
	if r.watching && o.Class == Context && !r.retired[o] {
		r.dropEmpty()
		if Context.retain.with(o.ID).status() == nil {
			r.retired[o] = true
		}
	}
}

// dropEmpty lets go of the retired contexts that nothing else refers to.
func (r *roots) dropEmpty() {
	for o := range r.retired {
		if n, _ := o.References(); n == 1 && Context.release.quietly().with(o.ID).status() == nil {
			delete(r.retired, o)
		}
	}
}

func (r *roots) noteUse() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.uses++
}

// Share notes that other code has a pointer to a context, or to something in it.
func Share(context Object, d Device) {
	r := &ledger
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shared[context] != nil {
		return
	}
	if r.devices[d] == nil {
		r.devices[d] = new(sharing)
	}
	r.shared[context] = r.devices[d]
	r.devices[d].begun++
	r.uses++
}

var tidiers sync.Map

// BeforeCounting has TakeCensus call tidy, until stop is called. It should let go
// of the objects that are kept only for speed, which would look like leaks.
func BeforeCounting(tidy func()) (stop func()) {
	tidiers.Store(&tidy, tidy)
	return func() { tidiers.Delete(&tidy) }
}

// A Census says what is alive at one moment.
type Census struct {
	// Held counts the references that this package holds.
	Held map[*Class]int

	// References has the driver's count for every open root, and for every context
	// that has been closed since the first census but is still referred to.
	References map[Object]int

	uses    int
	devices map[Device]sharing
}

// TakeCensus counts what is alive. A count may fall a moment after the commands
// that held it have ended.
func TakeCensus() (*Census, error) {
	tidiers.Range(func(_, tidy any) bool { tidy.(func())(); return true })
	r := &ledger
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watching = true
	r.dropEmpty()
	c := &Census{Held: map[*Class]int{}, References: map[Object]int{}, uses: r.uses, devices: map[Device]sharing{}}
	for _, class := range classes {
		c.Held[class] = int(class.held.Load())
	}
	for d, s := range r.devices {
		c.devices[d] = *s
	}
	for o := range r.owned {
		c.References[o] = 0
	}
	for o := range r.retired {
		c.References[o] = -1 // the ledger's own
	}
	for o := range c.References {
		n, err := o.References()
		if err != nil {
			return nil, err
		}
		c.References[o] += n
	}
	return c, nil
}

// UsedSince reports whether this package looked for devices, or had a context open,
// at any time from start to c.
func (c *Census) UsedSince(start *Census) bool {
	return c.uses > start.uses || start.Held[Context] > 0 || c.Held[Context] > 0
}

// SharedSince lists the devices on which other code could reach a context at any time from start to c.
func (c *Census) SharedSince(start *Census) (devices []Device) {
	for d, s := range c.devices {
		if s.begun > start.devices[d].ended {
			devices = append(devices, d)
		}
	}
	return devices
}
