package hdf5fuzz

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/safehandle/safehandle/internal/diskhook"
)

// A crash is one thing that the disk can hold when a run is cut short.
type crash struct {
	folder   folder
	reached  int
	powerCut bool

	id   string // for a replay
	what string
	line string
}

// powerCuts is how many random ones there are at each step.
const powerCuts = 6

// unsynced is what a power cut can take back.
type unsynced struct {
	versions map[inode][]contents // of each of our files, since it was last synced
	newFiles map[inode]bool       // those that have never been synced
	names    []folder             // the folder before each change of a name since it was synced
}

// crashes yields what a kill leaves at each step and, if power is set, what power cuts can.
func (h *history) crashes(power bool, random int) iter.Seq[crash] {
	return func(yield func(crash) bool) {
		u := unsynced{versions: make(map[inode][]contents), newFiles: make(map[inode]bool)}
		for i, s := range h.steps {
			u.advance(h, i)
			variant := 0
			emit := func(f folder, powerCut bool, what string) bool {
				variant++
				return yield(crash{maps.Clone(f), s.reached, powerCut, fmt.Sprint(i, ".", variant), what, s.line})
			}
			when := "at this line"
			if s.kind != "" {
				when = fmt.Sprintf("before a %s of %s", s.kind, s.name)
			} else if i == len(h.steps)-1 {
				when = "at the end"
			}
			if !emit(s.folder, false, "a kill "+when) ||
				s.kind == diskhook.Write && !emit(halfWritten(s, h.steps[i+1]), false, "a kill during a write of "+s.name) {
				return
			}
			if !power {
				continue
			}
			if !emit(u.cut(s.folder, first, loseAll), true, "a power cut that lost all that was not synced, "+when) ||
				!emit(u.cut(s.folder, final, keepNewest), true, "a power cut that kept only the newest change, "+when) {
				return
			}
			for n := range random {
				r := rand.New(rand.NewPCG(uint64(i), uint64(n)))
				if !emit(u.cut(s.folder, r.IntN, tear(r)), true, "a power cut that kept some sectors and lost others, "+when) {
					return
				}
			}
		}
	}
}

// advance takes in the operation before step i, and its results.
func (u *unsynced) advance(h *history, i int) {
	now, before := h.steps[i], h.steps[max(i-1, 0)]
	sameInode := func(a, b entry) bool { return a.inode == b.inode }
	switch renamed := !maps.EqualFunc(now.folder, before.folder, sameInode); {
	case i == 0:
	case before.kind == diskhook.Sync:
		if u.newFiles[before.inode] { // a file system that journals syncs its name too
			u.names = nil
		}
		delete(u.versions, before.inode)
		delete(u.newFiles, before.inode)
	case renamed && (before.kind == diskhook.Create || before.kind == diskhook.Rename || before.kind == diskhook.Remove):
		u.names = append(u.names, before.folder)
	case renamed, before.kind == diskhook.SyncFolder: // we cannot see the syncs of other code
		u.names = nil
	}
	for name, e := range now.folder {
		if _, existed := before.folder[name]; !existed && before.kind == diskhook.Create {
			u.newFiles[e.inode] = true
		}
		if v := u.versions[e.inode]; h.ours[e.inode] && (len(v) == 0 || !v[len(v)-1].equal(e.contents)) {
			u.versions[e.inode] = append(v, e.contents)
		}
	}
}

func first(int) int   { return 0 }
func final(n int) int { return n - 1 }

// cut returns what is left of now. choose picks one of n states of the names,
// and survive makes one file of its versions.
func (u *unsynced) cut(now folder, choose func(n int) int, survive func([]contents) contents) folder {
	left := maps.Clone(now)
	if n := choose(len(u.names) + 1); n < len(u.names) {
		left = maps.Clone(u.names[n])
	}
	for _, name := range slices.Sorted(maps.Keys(left)) {
		e := left[name]
		switch versions := u.versions[e.inode]; {
		case e.inode == subfolder, e.inode == symlink:
		case u.newFiles[e.inode]: // it could hold anything, so no check could pass
			e.contents = contents{}
		case versions != nil:
			e.contents = survive(versions)
		default: // other code's
			for _, current := range now {
				if current.inode == e.inode {
					e = current
				}
			}
		}
		left[name] = e
	}
	return left
}

func loseAll(versions []contents) contents { return versions[0] }

// keepNewest keeps the last operation on a file, and loses those before it.
func keepNewest(versions []contents) contents {
	synced, before, after := versions[0], versions[max(len(versions)-2, 0)], versions[len(versions)-1]
	size := synced.size
	if after.size != before.size {
		size = after.size
	}
	return mix(size, func(i int) sector {
		if after.sector(i) != before.sector(i) {
			return after.sector(i)
		}
		return synced.sector(i)
	})
}

// tear keeps some version of each sector, and of the length. It favours one
// version, since a file that is nearly whole is the likeliest to be trusted.
func tear(r *rand.Rand) func([]contents) contents {
	return func(versions []contents) contents {
		some := func() contents { return versions[r.IntN(len(versions))] }
		favoured, oneIn := versions[len(versions)-1], []int{1, 2, 8, 64}[r.IntN(4)]
		if r.IntN(2) == 0 {
			favoured = some()
		}
		size := favoured.size
		if r.IntN(2) == 0 {
			size = some().size
		}
		return mix(size, func(i int) sector {
			if r.IntN(oneIn) == 0 {
				return some().sector(i)
			}
			return favoured.sector(i)
		})
	}
}

// halfWritten returns the folder of s when half of its write has been done.
func halfWritten(s, next step) folder {
	f := maps.Clone(s.folder)
	for name, before := range f {
		after, ok := next.folder[name]
		if !ok || before.inode != s.inode {
			continue
		}
		var changed []int
		for i := range after.sectors {
			if after.sector(i) != before.sector(i) {
				changed = append(changed, i)
			}
		}
		if len(changed) < 2 {
			continue
		}
		stop := changed[len(changed)/2]
		f[name] = entry{s.inode, mix(max(before.size, stop*sectorSize), func(i int) sector {
			if i < stop {
				return after.sector(i)
			}
			return before.sector(i)
		})}
	}
	return f
}
