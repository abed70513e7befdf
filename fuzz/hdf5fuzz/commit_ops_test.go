package hdf5fuzz_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/hdf5x"
	"github.com/safehandle/safehandle/internal/diskhook"
)

// A disk is the campaign's hold on what its files are written to. The collector
// may close a file, and so use it, at any time.
type disk struct {
	stopWatching func()
	full         atomic.Bool // no file can grow, even into a margin
	onOperation  atomic.Pointer[func(diskhook.Op)]
}

var errDiskFull = fmt.Errorf("the campaign's disk: %w", syscall.ENOSPC)

func (w *world) watchDisk() (err error) {
	d, dir := &w.disk, w.dir
	d.stopWatching, err = diskhook.Set(func(op diskhook.Op) error {
		if !strings.HasPrefix(op.Path, dir) {
			return nil
		}
		if f := d.onOperation.Load(); f != nil {
			(*f)(op)
		}
		switch {
		case op.Kind == diskhook.Sync:
			return diskhook.ErrDone // there are no power cuts here
		case !d.full.Load():
		case op.Kind == diskhook.Reserve:
			return errDiskFull
		case op.Kind == diskhook.Write:
			if info, err := op.File.Stat(); err != nil || op.End > info.Size() {
				return errDiskFull
			}
		}
		return nil
	})
	return err
}

func toggleFull(w *world, _ fuzz.None) (fuzz.None, error) {
	w.full.Store(!w.full.Load())
	return fuzz.None{}, nil
}

func (n *node) copy() *node { return n.clone(map[*node]*node{}) }

// commit notes a commit. One that failed may have happened or not.
func (m *fileModel) commit(failure error) {
	if m.readOnly {
		return
	}
	if failure == nil {
		m.commits = nil
	}
	m.commits = append(m.commits, m.root.copy())
}

// whichCommit returns the commit that a dump shows.
func (m *fileModel) whichCommit(dump string, err error) (*node, error) {
	if err != nil {
		return nil, fmt.Errorf("reading a commit back: %w", err)
	}
	i := slices.IndexFunc(m.commits, func(n *node) bool { return place{n, n}.dump() == dump })
	if i < 0 {
		last := m.commits[len(m.commits)-1]
		return nil, fmt.Errorf("the file holds\n\t%.2000s\nand its last commit was\n\t%.2000s", dump, place{last, last}.dump())
	}
	return m.commits[i], nil
}

func (m *fileModel) compareCommit(path string) error {
	contents, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return m.compareContents(contents)
}

// compareContents reads a copy of the file in Go, and then recovers it and reads it through libhdf5.
func (m *fileModel) compareContents(contents []byte) error {
	if m.unknown {
		return nil
	}
	path := os.TempDir() + "/" + strings.ReplaceAll(m.path, "/", "-")
	if err := os.WriteFile(path, contents, 0o600); err != nil {
		return err
	}
	inGo, err := m.whichCommit(dumpFile(hdf5x.Open(path)))
	native, nativeErr := m.whichCommit(dumpFile(hdf5x.OpenReadWrite(path, hdf5x.NoSync())))
	if err = errors.Join(err, nativeErr); err == nil && inGo != native {
		err = errors.New("recovery gives another commit than a reader saw")
	}
	return errors.Join(err, os.Remove(path))
}

// open opens a file on disk that is closed. Its model is one of its commits: see settle.
func (w *world) open(m *fileModel, readOnly bool) (*object, error) {
	open := hdf5x.OpenReadWrite
	if readOnly {
		open = hdf5x.Open
	}
	f, err := open(m.path)
	if err != nil {
		return nil, err
	}
	m.readOnly, m.created, m.root = readOnly, false, newGroup()
	return w.addFile(f, m), nil
}

// settle checks a file that has just been opened, and learns which commit it is.
func (o *object) settle() error {
	m := o.file
	if m.path == "" || m.unknown {
		return o.compare()
	}
	commit, err := m.whichCommit(dumpObject(o.Object))
	if err == nil {
		commit.cloneInto(m.root)
		m.commits = []*node{commit}
	}
	return err
}

// cloneInto makes root a copy of n, with its links back to itself.
func (n *node) cloneInto(root *node) {
	copies := map[*node]*node{}
	*root = *n.clone(copies)
	for _, c := range copies {
		for name, l := range c.links {
			if l.to == copies[n] {
				c.links[name] = hardLink(root)
			}
		}
	}
}

// openOldFile starts from a file with a committed dataset, which few sequences would reach by chance.
func openOldFile(w *world, _ fuzz.None) (*object, error) {
	return createFile(w, createArgs{OnDisk: true})
}

func checkOldFile(w *world, _ fuzz.None, r fuzz.Result[*object]) error {
	if err := verifySticky(r); err != nil || r.Err != nil {
		return err
	}
	m := r.Value.file
	if err := w.addDataset(r.Value); err != nil {
		return errorUnlessLasting(err)
	}
	if err := w.pool.Close(m.item); err != nil {
		return errorUnlessLasting(err)
	}
	o, err := w.open(m, false)
	if err != nil {
		return err
	}
	if err := o.settle(); err != nil {
		return err
	}
	e := openObject(w, pathArgs{In: fuzz.Ref[anyGroup]{Value: group{o}}, Path: firstDataset})
	return e.real()
}

func errorUnlessLasting(err error) error {
	if isLasting(err) {
		return nil
	}
	return err
}

// writable returns the model of a file on disk that the sequence is writing.
func writable(f fuzz.Ref[file]) (*fileModel, error) {
	m := f.Value.file
	if m.path == "" || m.item != f.Item || !f.Open() || m.readOnly || m.unknown {
		return nil, fuzz.ErrSkip
	}
	return m, nil
}

// crashInFlush returns what a kill would leave before each disk operation of a Flush.
func crashInFlush(w *world, a flushArgs) (left [][]byte, err error) {
	m, err := writable(a.File)
	if err != nil {
		return nil, err
	}
	var readErr error
	look := func(op diskhook.Op) {
		if op.Path == m.path {
			contents, err := os.ReadFile(m.path)
			left, readErr = append(left, contents), errors.Join(readErr, err)
		}
	}
	w.onOperation.Store(&look)
	defer w.onOperation.Store(nil)
	err = a.File.Value.real().Flush()
	return left, errors.Join(err, readErr)
}

func checkCrash(w *world, a flushArgs, r fuzz.Result[[][]byte]) error {
	m := a.File.Value.file
	m.commit(errors.New("it may not be finished"))
	for _, contents := range r.Value {
		if err := m.compareContents(contents); err != nil {
			return err
		}
	}
	return checkFlush(w, a, fuzz.Result[fuzz.None]{Err: r.Err, Faulted: r.Faulted})
}

func discard(w *world, a reopenArgs) (*object, error) {
	m, err := writable(a.File)
	if err != nil {
		return nil, err
	}
	err = a.File.Value.real().Discard()
	*a.File.Value.closed, m.closed = true, !m.created
	_ = w.pool.Close(a.File.Item) // which only repeats the error
	if _, statErr := os.Stat(m.path); m.created && statErr == nil {
		return nil, errors.New("the file that Create made is still there")
	} else if err != nil {
		return nil, err
	} else if m.created {
		return nil, fuzz.ErrSkip
	}
	return w.open(m, a.ReadOnly)
}

type secondArgs struct {
	File     fuzz.Ref[file]
	ReadOnly bool
	Value    int
}

// A visit is what a second File on a path has seen and done.
type visit struct {
	dump      string
	tried     bool
	setErr    error
	committed error
}

func useSecondFile(_ *world, a secondArgs) (v visit, err error) {
	m, err := writable(a.File)
	if err != nil {
		return v, err
	}
	if a.ReadOnly {
		v.dump, err = dumpFile(hdf5x.Open(m.path))
		return v, err
	}
	f, err := hdf5x.OpenReadWrite(m.path)
	if err != nil {
		return v, err
	}
	v.dump, err = dumpObject(f)
	v.tried, v.setErr = true, f.SetAttr("visitor", int64(a.Value))
	v.committed = f.Close()
	return v, errors.Join(err, v.setErr, v.committed)
}

func checkSecondFile(w *world, a secondArgs, r fuzz.Result[visit]) error {
	o, v := a.File.Value.object, r.Value
	if err := verifySticky(r); err != nil {
		return err
	}
	if r.Err == nil {
		if err := o.compareDump(v.dump); err != nil {
			return err
		}
	}
	if v.tried {
		if v.setErr != nil { // it may have been stored
			o.file.unknown = true
		}
		o.node.attrs["visitor"] = show(int64(a.Value))
		o.file.commit(v.committed)
	}
	if r.Err != nil { // the first File may be of no more use
		return errorUnlessLasting(w.pool.Close(a.File.Item))
	}
	return errors.Join(o.compare(), o.file.compareCommit(o.file.path))
}
