package array

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/tree"
)

// keptSources is how many sources stay open between reads. Each may hold a descriptor.
const keptSources = 64

// sources are the open sources of a virtual dataset, and of those among them
// that are virtual too.
type sources struct {
	mu   sync.Mutex
	open []*source // the most recently used last
}

type source struct {
	*Dataset
	key   sourceKey
	users int // under the lock
}

type sourceKey struct{ home, file, dataset string }

var errNested = errors.New("virtual datasets are nested too deeply, or in a cycle")

// withSource keeps a source of l open while f runs. A missing one is no error:
// by the format's rule its elements have the fill value.
func (l *layout) withSource(file, dataset string, depth int, f func(*Dataset) error) (found bool, err error) {
	if depth > tree.MaxHops {
		return false, errNested
	}
	d, all := l.owner, &l.owner.top.sources
	key := sourceKey{d.File.Path, file, dataset}
	s := all.find(key)
	if s == nil {
		n, err := d.Source(file, dataset)
		if errors.Is(err, fs.ErrNotExist) {
			return false, nil
		} else if err != nil {
			return false, inSource(key, err)
		}
		if err := n.Want(store.KindDataset); err != nil {
			return false, inSource(key, errors.Join(err, n.Close()))
		}
		s = all.add(&source{&Dataset{Node: n, Tools: d.Tools, top: d.top}, key, 1})
	}
	defer func() { err = errors.Join(err, all.done(s)) }()
	return true, inSource(key, f(s.Dataset))
}

func inSource(key sourceKey, err error) error {
	if err == nil || errors.Is(err, errNested) || errors.Is(err, errRepeats) {
		return err
	}
	return fmt.Errorf("source %s:%s: %w", key.file, key.dataset, err)
}

func (c *sources) find(key sourceKey) *source {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, s := range slices.Backward(c.open) {
		if s.key == key {
			c.open = append(slices.Delete(c.open, i, i+1), s)
			s.users++
			return s
		}
	}
	return nil
}

func (c *sources) add(s *source) *source {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open = append(c.open, s)
	return s
}

// done ends a use of s, and closes the idle source that was used longest ago if
// there are too many.
func (c *sources) done(s *source) error {
	c.mu.Lock()
	s.users--
	i := slices.IndexFunc(c.open, func(s *source) bool { return s.users == 0 })
	if len(c.open) <= keptSources || i < 0 {
		c.mu.Unlock()
		return nil
	}
	s = c.open[i]
	c.open = slices.Delete(c.open, i, i+1)
	c.mu.Unlock()
	return s.Close()
}

// refresh refreshes each source.
func (c *sources) refresh() (err error) {
	c.mu.Lock()
	open := slices.Clone(c.open)
	for _, s := range open {
		s.users++
	}
	c.mu.Unlock()
	for _, s := range open {
		err = errors.Join(err, inSource(s.key, s.Refresh()), c.done(s))
	}
	return err
}

// drop closes them all, when none is in use.
func (c *sources) drop() (err error) {
	for _, s := range c.open {
		err = errors.Join(err, s.Close())
	}
	return err
}
