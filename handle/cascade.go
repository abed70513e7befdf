package handle

import (
	"cmp"
	"slices"
	"sync"
)

// A cascaded is a tracked handle that the Close of an ancestor has closed.
type cascaded struct {
	state *state
	leak  Leak
}

var cascades struct {
	sync.Mutex
	logs []*[]cascaded
}

// TrackCascades records the handles that are closed by the Close of an ancestor,
// until stop is called. It sees only handles made under [TrackOrigins] or
// [TrackLive]. stop returns, oldest first, those whose own Close or Detach has
// still not been called.
//
// Such a handle was released correctly, but stayed open as long as its parent
// did. If the parent lives long, that is a leak. Package fuzz reports these.
func TrackCascades() (stop func() []Leak) {
	log := new([]cascaded)
	cascades.Lock()
	defer cascades.Unlock()
	cascades.logs = append(cascades.logs, log)
	return func() (unclaimed []Leak) {
		cascades.Lock()
		defer cascades.Unlock()
		cascades.logs = slices.DeleteFunc(cascades.logs, func(l *[]cascaded) bool { return l == log })
		for _, c := range *log {
			if !c.state.claimed.Load() {
				unclaimed = append(unclaimed, c.leak)
			}
		}
		slices.SortFunc(unclaimed, func(a, b Leak) int { return cmp.Compare(a.ID, b.ID) })
		return unclaimed
	}
}

// noteCascade is called by the ancestor's Close, while it holds a reference.
func (s *state) noteCascade() {
	if s.origin == nil {
		return
	}
	l := s.leak()
	l.Cascaded = true
	cascades.Lock()
	defer cascades.Unlock()
	for _, log := range cascades.logs {
		*log = append(*log, cascaded{s, l})
	}
}

// claim records a Close or Detach that found the handle closed. A state that an
// ancestor closed is linked, and so is never used for another handle.
func (s *state) claim(gen uint64) {
	if s.word.Load()&(genMask|linkedBit) == gen|linkedBit {
		s.claimed.Store(true)
	}
}
