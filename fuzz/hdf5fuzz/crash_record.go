package hdf5fuzz

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/safehandle/safehandle/internal/diskhook"
)

// A history is what a run did to a folder.
type history struct {
	steps []step
	ours  map[inode]bool // the files that hdf5x has written
}

// A step is the folder at one instant, and what happened next.
type step struct {
	folder  folder
	reached int

	kind  diskhook.Kind // empty if the run called reached, or ended
	inode inode
	name  string
	line  string // of the user's code, as "file.go:12: "
}

func (h *history) last() folder { return h.steps[len(h.steps)-1].folder }

func (h *history) operations() (n int) {
	for _, s := range h.steps {
		if s.kind != "" {
			n++
		}
	}
	return n
}

// written returns the names, in f, of the files that hdf5x has written.
func (h *history) written(f folder) (names []string) {
	for name, e := range f {
		if h.ours[e.inode] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

type recorder struct {
	mu sync.Mutex
	history
	dir     string
	reached int
	files   []watched // by inode
	buf     []byte
	err     error
}

// A watched file is kept open, so that its inode cannot be used again.
type watched struct {
	file   *os.File
	info   fs.FileInfo
	latest contents
}

// record calls run, and copies dir before each of hdf5x's operations in it.
func record(dir string, run func(reached func()) error) (_ *history, err error) {
	r := &recorder{dir: dir, history: history{ours: make(map[inode]bool)}}
	unset, err := diskhook.Set(r.before)
	if err != nil {
		return nil, err
	}
	defer func() {
		unset()
		for _, w := range r.files {
			err = errors.Join(err, w.file.Close())
		}
	}()
	r.note(diskhook.Op{}, 0)
	err = run(func() { r.note(diskhook.Op{}, 1) })
	r.note(diskhook.Op{}, 0)
	return &r.history, cmp.Or(err, r.err)
}

func (r *recorder) before(op diskhook.Op) error {
	if path, _ := filepath.Abs(op.Path); op.Kind == diskhook.Reserve || !strings.HasPrefix(path, r.dir+"/") {
		return nil
	}
	if r.note(op, 0); op.Kind == diskhook.Sync || op.Kind == diskhook.SyncFolder {
		return diskhook.ErrDone // the history is all the disk that there is
	}
	return nil
}

func (r *recorder) note(op diskhook.Op, reached int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reached += reached
	s := step{folder: make(folder), reached: r.reached, kind: op.Kind, inode: noFile, name: filepath.Base(op.Path), line: userLine()}
	r.err = cmp.Or(r.err, filepath.WalkDir(r.dir, func(path string, d fs.DirEntry, err error) error {
		switch name := strings.TrimPrefix(path, r.dir+"/"); {
		case err != nil, path == r.dir:
		case d.IsDir():
			s.folder[name] = entry{inode: subfolder}
		case d.Type() == fs.ModeSymlink:
			var target string
			if target, err = os.Readlink(path); err == nil {
				s.folder[name] = entry{symlink, contentsOf([]byte(target), contents{})}
			}
		case d.Type().IsRegular():
			err = r.copy(s.folder, name)
		}
		if errors.Is(err, fs.ErrNotExist) { // another goroutine has just removed it
			return nil
		}
		return err
	}))
	if op.File != nil {
		info, err := op.File.Stat()
		s.inode, r.err = r.find(info), cmp.Or(r.err, err)
		if r.ours[s.inode] = true; s.inode == noFile {
			r.err = cmp.Or(r.err, fmt.Errorf("%s leads outside its folder, where the sweep cannot see", s.name))
		}
	}
	r.steps = append(r.steps, s)
}

func (r *recorder) find(info fs.FileInfo) inode {
	return inode(slices.IndexFunc(r.files, func(w watched) bool { return os.SameFile(w.info, info) }))
}

func (r *recorder) copy(to folder, name string) error {
	file, err := os.Open(filepath.Join(r.dir, name))
	if err != nil {
		return err
	}
	info, err := file.Stat()
	n := r.find(info)
	if err == nil && n < 0 {
		n, r.files = inode(len(r.files)), append(r.files, watched{file: file, info: info})
	} else if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	w := &r.files[n]
	r.buf = slices.Grow(r.buf[:0], int(info.Size()))[:info.Size()]
	size, err := w.file.ReadAt(r.buf, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if now := contentsOf(r.buf[:size], w.latest); !now.equal(w.latest) {
		w.latest = now
	}
	to[name] = entry{n, w.latest}
	return nil
}

var modulePath = strings.TrimSuffix(reflect.TypeFor[step]().PkgPath(), "fuzz/hdf5fuzz")

// userLine returns the innermost line that is not this module's libraries', or "".
func userLine() string {
	var pcs [64]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs[:])])
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		name, inModule := strings.CutPrefix(f.Function, modulePath)
		isLibrary := inModule && !strings.HasPrefix(name, "examples/") || strings.HasPrefix(name, "runtime.") || strings.Contains(f.File, "_cgo_")
		if !isLibrary || strings.HasSuffix(f.File, "_test.go") {
			return fmt.Sprintf("%s:%d: ", filepath.Base(f.File), f.Line)
		}
	}
	return ""
}
