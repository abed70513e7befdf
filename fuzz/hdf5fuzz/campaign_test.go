package hdf5fuzz_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/hdf5x"
)

func TestCampaign(t *testing.T) { campaign(t.TempDir()).Test(t) }

func FuzzCampaign(f *testing.F) { campaign(f.TempDir()).Fuzz(f) }

// campaign runs sequences on files in memory and in dir, and compares them with a model.
func campaign(dir string) fuzz.Machine[*world] {
	return fuzz.Machine[*world]{
		New: func(pool *fuzz.Pool) (*world, error) {
			w := &world{pool: pool, dir: dir}
			return w, errors.Join(w.watchDisk(), w.keepBusy())
		},
		Ops: []fuzz.Operation[*world]{
			change(1, "CreateGroup", createGroup),
			change(2, "SetAttr", setAttr),
			change(3, "WriteDataset", writeDataset),
			change(4, "OpenObject", openObject),
			fuzz.Op(5, "reopen", reopen, checkReopened),
			change(6, "DeleteAttr", deleteAttr),
			change(7, "CreateLink", createLink),
			change(8, "Delete", deleteLink),
			change(9, "Move", move),
			change(10, "Copy", copyObject),
			change(11, "Write", write),
			change(12, "Append", appendRows),
			change(13, "Resize", resize),
			fuzz.Op(14, "Read", read, checkRead),
			fuzz.Op(15, "read all", readAll, checkReadAll),
			fuzz.Op(16, "Flush", flush, checkFlush),
			fuzz.Op(17, "Create", createFile, checkCreate),
			fuzz.Op(18, "set ten attributes", setMany, checkSetMany),
			fuzz.Op(19, "crash in Flush", crashInFlush, checkCrash),
			fuzz.Op(20, "fill or free the disk", toggleFull, nil),
			fuzz.Op(21, "Discard and reopen", discard, checkReopened),
			fuzz.Op(22, "use a second File", useSecondFile, checkSecondFile),
			fuzz.Op(23, "open a file on disk", openOldFile, checkOldFile),
		},
		Check:   (*world).keepBusy,
		End:     (*world).end,
		Options: []fuzz.Option{hdf5fuzz.Ledger(), fuzz.StrictReleases()},
	}
}

type world struct {
	pool   *fuzz.Pool
	dir    string
	onDisk []*fileModel
	newest *fileModel
	disk
}

// keepBusy replaces the newest file once it is gone, with a dataset in it.
// Otherwise most steps of a long sequence would be uses after close.
func (w *world) keepBusy() error {
	if m := w.newest; m != nil && m.item.Open() && !m.item.Forgotten() && !m.unknown {
		return nil
	}
	f, err := hdf5x.CreateInMemory()
	if err != nil {
		return err
	}
	return w.addDataset(w.addFile(f, &fileModel{root: newGroup()}))
}

const firstDataset pathArg = 2

func (w *world) addDataset(root *object) error {
	e := writeDataset(w, datasetArgs{At: pathArgs{In: fuzz.Ref[anyGroup]{Value: group{root}}, Path: firstDataset}, Rows: 3, Columns: 2, Deflate: true})
	if err := e.real(); err != nil {
		return err
	}
	return e.model()
}

// A fileModel is what an open file, or one on disk, should hold.
type fileModel struct {
	root     *node
	path     string // empty in memory
	item     *fuzz.Item
	readOnly bool
	// unknown says that a clean-up has failed too, so that the contents are not defined.
	unknown bool
	// closed says that Close has returned, and the file has not been opened since.
	closed bool
	// commits has what the file on disk may hold: more than one after a failed commit.
	commits []*node
	created bool // by the File that has it open
}

// An object is what the pool holds: an open object with its model.
type object struct {
	hdf5x.Object
	file *fileModel
	node *node
}

type (
	anyObject interface {
		Close() error
		self() *object
	}
	anyGroup interface {
		anyObject
		container() hdf5x.Container
	}
	group   struct{ *object }
	dataset struct{ *object }
	file    struct {
		group
		closed *bool
	}
)

func (o *object) self() *object            { return o }
func (o *object) place() place             { return place{o.file.root, o.node} }
func (g group) container() hdf5x.Container { return g.Object.(hdf5x.Container) }
func (d dataset) real() *hdf5x.Dataset     { return d.Object.(*hdf5x.Dataset) }
func (f file) real() *hdf5x.File           { return f.Object.(*hdf5x.File) }

func (f file) Close() error {
	err := f.Object.Close()
	if !*f.closed {
		*f.closed, f.file.closed = true, true
		f.file.commit(err)
	}
	if errors.Is(err, errDiskFull) { // it has no margin; end checks that the file is still one commit
		return nil
	}
	return err
}

func (w *world) addFile(f *hdf5x.File, m *fileModel) *object {
	o := &object{f, m, m.root}
	w.newest = m
	m.item, m.closed = w.pool.Add(file{group{o}, new(false)}), false
	return o
}

// addObject puts o, which was opened through from, in the pool.
func (w *world) addObject(o hdf5x.Object, from *object, n *node) {
	if _, ok := o.(*hdf5x.Dataset); ok {
		w.pool.Add(dataset{&object{o, from.file, n}}, from.file.item)
	} else {
		w.pool.Add(group{&object{o, from.file, n}}, from.file.item)
	}
}

// end opens each file on disk once more.
func (w *world) end() (err error) {
	w.stopWatching()
	for _, m := range w.onDisk {
		if m.closed {
			err = errors.Join(err, m.compareCommit(m.path))
		}
		err = errors.Join(err, os.RemoveAll(m.path))
	}
	return err
}

func (o *object) compare() error {
	if o.file.unknown {
		return nil
	}
	got, err := dumpObject(o.Object)
	if o.droppedWrites(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading back: %w", err)
	}
	return o.compareDump(got)
}

// droppedWrites reports whether a read failed because an earlier fault made the file
// drop writes, so that its result would have been wrong. Such a file must refuse changes too.
func (o *object) droppedWrites(readErr error) bool {
	return errors.Is(readErr, fault.ErrInjected) && errors.Is(o.SetAttr("refused", 0), fault.ErrInjected)
}

func (o *object) compareDump(got string) error {
	if want := o.place().dump(); got != want {
		return fmt.Errorf("the file holds\n\t%.2000s\nand the model\n\t%.2000s", got, want)
	}
	return nil
}

// An edit is one operation, on the file and on the model.
type edit struct {
	on    *object
	real  func() error // nil if the operation does not apply
	model func() error // makes the same change, or refuses and makes none
	reads bool         // it works on a read-only file
	// partly, if set, takes into the model what a failed operation may have done.
	partly func() error
}

// change makes an operation out of an edit. It must fail exactly when the model
// refuses. After a single fault, the file is as it was or as it was to become.
func change[A any](code byte, name string, plan func(*world, A) edit) fuzz.Operation[*world] {
	return fuzz.Op(code, name, func(w *world, args A) (edit, error) {
		e := plan(w, args)
		if e.real == nil || e.on.file.unknown {
			return e, fuzz.ErrSkip
		}
		return e, e.real()
	}, func(_ *world, _ A, r fuzz.Result[edit]) error { return r.Value.check(r.Err, r.Faulted, r.Closed) })
}

func (e edit) check(err error, faulted, closed bool) error {
	model := e.model
	if e.on.file.readOnly && !e.reads {
		model = func() error { return errRefused }
	}
	switch {
	case closed && err == nil:
		return errors.New("use after close succeeded")
	case closed:
		return nil // it may be refused for its arguments first
	case errors.Is(err, errDiskFull) && e.partly != nil && e.on.compare() != nil:
		return e.partly()
	case !faulted && isLasting(err):
		return e.on.compare()
	case !faulted || err == nil:
		if refusal := model(); (refusal == nil) != (err == nil) {
			return fmt.Errorf("got the error %v; the model gives %v", err, refusal) //nolint:errorlint // either may be nil
		} else if err == nil && e.on.node.table == nil {
			return nil // reading a whole tree after each step would be slow
		}
		return e.on.compare()
	case e.on.compare() == nil:
		return nil
	case e.partly != nil:
		return e.partly()
	}
	failures := strings.Count(err.Error(), fault.ErrInjected.Error())
	if model() != nil {
		failures++ // the fault may have hit the clean-up after that
	}
	mismatch := e.on.compare()
	if mismatch != nil && failures > 1 {
		e.on.file.unknown = true
		return nil
	}
	return mismatch
}

type createArgs struct{ OnDisk bool }

func createFile(w *world, a createArgs) (_ *object, err error) {
	m := &fileModel{root: newGroup()}
	var f *hdf5x.File
	if a.OnDisk {
		m.path = filepath.Join(w.dir, fmt.Sprint(len(w.onDisk), ".h5"))
		w.onDisk = append(w.onDisk, m)
		f, err = hdf5x.Create(m.path)
		m.created = true
		m.commit(nil)
	} else {
		f, err = hdf5x.CreateInMemory()
	}
	if err != nil {
		return nil, err
	}
	return w.addFile(f, m), nil
}

func checkCreate(_ *world, _ createArgs, r fuzz.Result[*object]) error { return verifySticky(r) }

type reopenArgs struct {
	File     fuzz.Ref[file]
	ReadOnly bool
}

// reopen closes a file on disk and opens it again, or opens a copy of one in memory.
func reopen(w *world, a reopenArgs) (*object, error) {
	m := a.File.Value.file
	if m.path == "" {
		image, err := a.File.Value.real().Bytes()
		if err != nil {
			return nil, err
		}
		f, err := hdf5x.OpenBytes(image)
		if err != nil {
			return nil, err
		}
		return w.addFile(f, &fileModel{root: m.root.clone(map[*node]*node{}), unknown: m.unknown}), nil
	}
	if m.item != a.File.Item || !a.File.Open() && !m.closed {
		return nil, fuzz.ErrSkip
	}
	wasOpen := a.File.Open()
	if err := w.pool.Close(a.File.Item); err != nil && wasOpen {
		return nil, err
	}
	return w.open(m, a.ReadOnly)
}

func checkReopened(_ *world, a reopenArgs, r fuzz.Result[*object]) error {
	r.Closed = r.Closed && a.File.Value.file.path == ""
	if err := verifySticky(r); err != nil || r.Err != nil {
		return err
	}
	return r.Value.settle()
}

// isLasting reports whether err has a cause that outlasts one step: the disk is
// full, or the file refuses all changes since it lost data.
func isLasting(err error) bool {
	return errors.Is(err, fault.ErrInjected) || errors.Is(err, errDiskFull)
}

// verifySticky is Verify for a call that such a cause can make fail.
func verifySticky[R any](r fuzz.Result[R]) error {
	r.Faulted = r.Faulted || isLasting(r.Err)
	return r.Verify()
}

type flushArgs struct{ File fuzz.Ref[file] }

func flush(_ *world, a flushArgs) (fuzz.None, error) { return fuzz.None{}, a.File.Value.real().Flush() }

func checkFlush(_ *world, a flushArgs, r fuzz.Result[fuzz.None]) error {
	m := a.File.Value.file
	if err := verifySticky(r); err != nil || r.Closed || m.path == "" {
		return err
	}
	m.commit(r.Err)
	return m.compareCommit(m.path)
}

type objectArgs struct{ Object fuzz.Ref[anyObject] }

func readAll(_ *world, a objectArgs) (string, error) {
	if a.Object.Value.self().file.unknown {
		return "", fuzz.ErrSkip
	}
	return dumpObject(a.Object.Value.self().Object)
}

func checkReadAll(_ *world, a objectArgs, r fuzz.Result[string]) error {
	r.Faulted = r.Faulted || a.Object.Value.self().droppedWrites(r.Err)
	if err := r.Verify(); err != nil || r.Err != nil {
		return err
	}
	return a.Object.Value.self().compareDump(r.Value)
}
