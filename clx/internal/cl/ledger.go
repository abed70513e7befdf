package cl

import "sync"

// The driver cannot list its objects, but everything holds a reference to a
// context, a queue or a program: events count on their queue, kernels on their
// program, and the rest on their context. The ledger knows those three classes,
// so that it can ask the driver for their counts.
var ledger = roots{owned: map[Object]int{}, retired: map[Object]bool{}}

type roots struct {
	mu       sync.Mutex
	owned    map[Object]int  // how many references this package holds
	retired  map[Object]bool // closed contexts, each kept by a reference of the ledger's
	watching bool
}

func (r *roots) add(o Object) {
	if o.Class.root {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.owned[o]++
	}
}

// remove is called before a release.
func (r *roots) remove(o Object) {
	if !o.Class.root {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.owned[o]--; r.owned[o] > 0 {
		return
	}
	delete(r.owned, o)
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

// References returns the driver's reference count of every open context, queue
// and program, and of every context that has been closed since the first call
// but is still referred to.
func References() (map[Object]int, error) {
	r := &ledger
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watching = true
	r.dropEmpty()
	counts := map[Object]int{}
	for o := range r.owned {
		counts[o] = 0
	}
	for o := range r.retired {
		counts[o] = -1 // the ledger's own
	}
	for o := range counts {
		n, err := o.References()
		if err != nil {
			return nil, err
		}
		counts[o] += n
	}
	return counts, nil
}
