package format

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// Data lies between the parts of the index, as it does when each link has an object.
func TestListingALargeGroupTakesLittleMemoryAndReadsOnlyItsIndex(t *testing.T) {
	const n = 50000
	data := h5pyFile(t, `libver="latest", track_order=True`, fmt.Sprintf(`
f["0"] = 0
for i in range(1, %d):
    f.id.links.create_hard(b"common_start_" * (i %% 2) + b"%%d" %% (i * 7919 %% %[1]d), f.id, b"0")
    if i %% 100 == 0: f["0"].attrs["r%%d" %% i] = np.zeros(2500)`, n))
	created := []string{"0"}
	for i := 1; i < n; i++ {
		created = append(created, fmt.Sprint([]string{"", "common_start_"}[i%2], i*7919%n))
	}
	for order, want := range map[store.Order][]string{store.ByCreation: created, store.ByName: slices.Sorted(slices.Values(created))} {
		r := &countingReader{Reader: bytes.NewReader(data)}
		root := must(must(r.open()).Root())
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		links := must(root.(store.Group).Links(order))
		runtime.ReadMemStats(&after)
		if !slices.EqualFunc(links, want, func(l store.Link, name string) bool { return l.Name == name }) {
			t.Errorf("order %d: the names are wrong", order)
		}
		if allocated := (after.TotalAlloc - before.TotalAlloc) / n; allocated > 300 || r.bytes/n > 80 {
			t.Errorf("each link allocated %d bytes, and read %d", allocated, r.bytes/n)
		}
	}
}
