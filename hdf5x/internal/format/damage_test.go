package format

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// repair makes every checksum that the reader reaches in data right. It returns
// what was found on the way, which is what the repaired file holds.
func repair(data []byte) (*explorer, error) {
	f, err := openBytes(bytes.Clone(data), func(structure []byte, offset int, stored uint32) bool {
		if sum := lookup3(structure); sum != stored {
			// A block that has been through a filter is not to be found.
			if at := bytes.Index(data, binary.LittleEndian.AppendUint32(slices.Clip(structure[:offset]), stored)); at >= 0 {
				binary.LittleEndian.PutUint32(data[at+offset:], sum)
			}
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	return explore(f, 200), nil
}

var namesAPlace = regexp.MustCompile(`[a-z] at (\d+|no address)`)

// survive reads all of data, which may be anything, and repairs its checksums.
func survive(t *testing.T, data []byte) {
	e, err := repair(data)
	errs := []error{err}
	if err == nil {
		errs = e.errs
		if e.meter.most > store.Ordinary+1<<20 {
			t.Errorf("one step allocated %d bytes", e.meter.most)
		}
	}
	for _, err := range errs {
		explained := slices.ContainsFunc([]error{nil, ErrNotHDF5, errUnfinished, errors.ErrUnsupported, fs.ErrNotExist, codec.ErrDamaged},
			func(kind error) bool { return errors.Is(err, kind) })
		if !explained && !namesAPlace.MatchString(err.Error()) {
			t.Errorf("this names no structure: %v", err)
		}
	}
}

func TestRandomDamageIsSurvived(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, sound := range append(randomFiles(t, "12", "9"), everyStructure(t)) {
		for range 100 {
			data := bytes.Clone(sound)
			for range 1 + len(data)/2000 {
				data[random.IntN(len(data))] ^= []byte{1, 8, 0x80, 0xff}[random.IntN(4)]
			}
			survive(t, data)
		}
	}
}

// firstError returns nil if all of data can be read.
func firstError(data []byte) error {
	f, err := openBytes(data, checksumMatches)
	if err != nil {
		return err
	}
	return errors.Join(explore(f, 1<<20).errs...)
}

func TestWrongChecksumNamesItsStructureAndIsRepaired(t *testing.T) {
	sound := everyStructure(t)
	sums := make(map[int]int) // from the address of a structure to that of its checksum
	explore(must(openBytes(sound, func(structure []byte, offset int, stored uint32) bool {
		at := bytes.Index(sound, binary.LittleEndian.AppendUint32(slices.Clip(structure[:offset]), stored))
		sums[at] = at + offset
		return true
	})), 1<<20)
	unseen := strings.Fields("\x89HDF OHDR OCHK BTHD BTIN BTLF FRHP FHIB FHDB FAHD FADB EAHD EAIB EASB EADB")
	for at, sum := range sums {
		data := bytes.Clone(sound)
		data[sum] ^= 1
		unseen = slices.DeleteFunc(unseen, func(signature string) bool { return bytes.HasPrefix(data[at:], []byte(signature)) })
		text := fmt.Sprint(firstError(data))
		if !strings.Contains(text, fmt.Sprintf(" at %d: its checksum is wrong", at)) && !strings.Contains(text, "virtual mapping in the global heap at") {
			t.Errorf("a wrong checksum of %q at %d gives %s", data[at:at+4], at, text)
		}
		if _, err := repair(data); err != nil || !bytes.Equal(data, sound) {
			t.Errorf("the checksum of %q at %d was not repaired: %v", data[at:at+4], at, err)
		}
	}
	if len(unseen) > 0 {
		t.Errorf("no checksum of %q was verified", unseen)
	}
}

func TestStructuresThatLeadBackAreEnded(t *testing.T) {
	sound := h5pyFile(t, "", `
d = f.create_dataset("d", data=np.arange(3000, dtype="u1"), chunks=(1,))
for i in range(40):
    d.attrs[str(i)] = i`)
	f := must(openBytes(sound, checksumMatches))
	root := must(f.Root()).(group)
	d := must(root.Open(must(root.Link("d")))).(*dataset)
	tree := must(d.Storage()).Index.(*chunkIndex).btree1()
	top := must(f.node1(tree, tree.root, anyLevel))
	put := binary.LittleEndian.PutUint64

	for want, damage := range map[string]func(data []byte){
		"it does not fit below its parent": func(data []byte) {
			put(data[bytes.Index(data, top.entries)+top.keySize:], tree.root)
		},
		"it forms a loop": func(data []byte) {
			at := bytes.Index(data, d.now.Load().find(continuationMessage).data)
			put(data[at:], uint64(at-8)) // the message's own start
			put(data[at+8:], 24)
		},
		// Every child of a node is the next node, so there are 30^12 paths to the one leaf.
		"it leads to more bytes than the file has": func(data []byte) {
			const levels = 12
			for i := range levels {
				at, next := top.child(i), top.child(i+1)
				if i == 0 {
					at = tree.root
				}
				data[at+5], data[at+6] = byte(levels-i), 30
				for child := range 30 {
					put(data[int(at)+24+child*top.stride+top.keySize:], next)
				}
			}
		},
	} {
		data := bytes.Clone(sound)
		damage(data)
		if err := firstError(data); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.300v, want %q", err, want)
		}
	}
}

func TestTruncatedFileIsRefused(t *testing.T) {
	sound := everyStructure(t)
	for _, n := range []int{0, 7, 8, 20, 47, 48, len(sound) / 2, len(sound) - 1} {
		if _, err := openBytes(sound[:n], checksumMatches); !errors.Is(err, ErrDamaged) && (n >= 8 || !errors.Is(err, ErrNotHDF5)) {
			t.Errorf("%d bytes give %v", n, err)
		}
	}
}

func TestAttributePastTheLimitIsListedButNotRead(t *testing.T) {
	data := h5pyFile(t, "libver='latest'", `f.attrs["big"] = np.zeros(17 << 20, "u1")`)
	root := must(must(openBytes(data, checksumMatches)).Root())
	if names, err := root.AttrNames(store.ByName); err != nil || !slices.Equal(names, []string{"big"}) {
		t.Errorf("the names are %q, %v", names, err)
	}
	if a, err := root.Attr("big", false); err != nil || !slices.Equal(a.Dims, []int{17 << 20}) {
		t.Errorf("the shape is %v, %v", a.Dims, err)
	}
	if _, err := root.Attr("big", true); !errors.Is(err, store.ErrTooLarge) {
		t.Errorf("reading gives %v", err)
	}
}
