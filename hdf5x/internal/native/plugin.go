//go:build cgo

package native

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// plugins are the filters that have been found. They stay loaded.
var plugins struct {
	mu    sync.Mutex // it comes after the gate's lock
	byID  map[int]*h5.Plugin
	epoch uint64
}

// Plugin undoes a filter with the plugin that libhdf5 would use. The result may take limit bytes.
func Plugin(f codec.Filter, in []byte, limit int) (_ []byte, err error) {
	p := knownPlugin(f.ID)
	if p == nil {
		err = h5.Do(func(l h5.Lib) error {
			p, err = findPlugin(l, f.ID)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	out, err := p.Undo(f.Params, in, limit)
	return out, blameChunk(f, err)
}

// undoFilter is Plugin for a caller that has the gate's lock.
func undoFilter(l h5.Lib, f codec.Filter, in []byte, limit int) ([]byte, error) {
	p, err := findPlugin(l, f.ID)
	if err != nil {
		return nil, err
	}
	out, err := l.Undo(p, f.Params, in, limit)
	return out, blameChunk(f, err)
}

func blameChunk(f codec.Filter, err error) error {
	if errors.Is(err, h5.ErrRefused) {
		return fmt.Errorf("%w: filter %d: %w", codec.ErrDamaged, f.ID, err)
	}
	return err
}

func knownPlugin(id int) *h5.Plugin {
	plugins.mu.Lock()
	defer plugins.mu.Unlock()
	if epoch := fault.Epoch(); plugins.byID == nil || epoch != plugins.epoch {
		plugins.byID, plugins.epoch = make(map[int]*h5.Plugin), epoch
	}
	return plugins.byID[id]
}

func findPlugin(l h5.Lib, id int) (*h5.Plugin, error) {
	if p := knownPlugin(id); p != nil {
		return p, nil
	}
	p, err := loadPlugin(l, id)
	plugins.mu.Lock()
	defer plugins.mu.Unlock()
	plugins.byID[id] = p
	return p, err
}

// loadPlugin searches libhdf5's folders. It gives store.ErrNoPlugin, with the
// loader's errors if some libraries there cannot be loaded.
func loadPlugin(l h5.Lib, id int) (*h5.Plugin, error) {
	folders, err := l.PluginFolders()
	if err != nil {
		return nil, err
	}
	missing := store.ErrNoPlugin
	for _, folder := range folders {
		entries, _ := os.ReadDir(folder) // the default folder seldom exists
		for _, e := range entries {
			if name := e.Name(); !strings.HasPrefix(name, "lib") || !strings.Contains(name, ".so") && !strings.Contains(name, ".dylib") {
				continue
			}
			if p, err := l.LoadPlugin(folder + "/" + e.Name()); err != nil {
				missing = fmt.Errorf("%w; a plugin fails to load: %w", missing, err)
			} else if p != nil && p.ID == id {
				return p, nil
			}
		}
	}
	return nil, missing
}
