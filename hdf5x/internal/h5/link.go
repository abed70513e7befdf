package h5

// #include "shim.h"
import "C"

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

var (
	lexists         = call("H5Lexists")
	lgetInfo        = call("H5Lget_info")
	lgetVal         = call("H5Lget_val")
	literate        = call("H5Literate_by_name")
	lcreateHard     = call("H5Lcreate_hard")
	lcreateSoft     = call("H5Lcreate_soft")
	lcreateExternal = call("H5Lcreate_external")
	lvisit          = call("H5Lvisit_by_name")
	ldelete         = call("H5Ldelete")
)

// named returns the creation list for a name: utf8List if it needs to be marked
// as UTF-8, and else the default. That is faster, and a marked link makes
// libhdf5 rewrite a group of the old format, which older readers cannot list.
func named(name string, utf8List C.hid_t) C.hid_t {
	if utf8.ValidString(name) && utf8.RuneCountInString(name) < len(name) {
		return utf8List
	}
	return C.H5P_DEFAULT
}

// linkCreation returns the creation list for a link at path.
func linkCreation(path string) C.hid_t {
	path = strings.TrimRight(path, "/")
	return named(path[strings.LastIndexByte(path, '/')+1:], C.sh_constants.link_create)
}

// Lexists reports whether the link exists. Its parent must.
func (l Lib) Lexists(at ID, path string) (bool, error) {
	return l.test(lexists, func() C.htri_t { return C.H5Lexists(at.c(), l.str(path), C.sh_constants.link_access) })
}

// Lget describes a link without following it. Its Name is path.
func (l Lib) Lget(at ID, path string) (store.Link, error) {
	kind, err := invoke(lgetInfo, func() C.int { return C.sh_link_info(at.c(), l.str(path), &out.size) })
	link := store.Link{Name: path, Kind: store.LinkKind(kind)}
	if err != nil || link.Kind != store.SoftLink && link.Kind != store.ExternalLink {
		return link, err
	}
	value := make([]byte, out.size+1)
	err = l.status(lgetVal, func() C.herr_t {
		return C.H5Lget_val(at.c(), l.str(path), data(value), C.size_t(len(value)), C.sh_constants.link_access)
	})
	target := string(value)
	if link.Kind == store.ExternalLink { // a byte of flags, then two strings
		link.File, target, _ = strings.Cut(target[1:], "\x00")
	}
	link.Target, _, _ = strings.Cut(target, "\x00")
	return link, err
}

// Llist describes the links of the group at path.
func (l Lib) Llist(at ID, path string, order store.Order) ([]store.Link, error) {
	entries, err := l.list(literate, order, func() C.herr_t { return C.sh_link_names(at.c(), l.str(path), &listed) })
	links := make([]store.Link, len(entries))
	for i := 0; i < len(links) && err == nil; i++ {
		if links[i] = (store.Link{Name: entries[i].Name}); entries[i].kind != store.HardLink {
			links[i], err = l.Lget(at, path+"/"+entries[i].Name)
			links[i].Name = entries[i].Name
		}
	}
	return links, err
}

var listed C.sh_names_t

// An entry is a link or an attribute.
type entry struct {
	Name    string
	kind    store.LinkKind
	created uint64 // zero where the order is not tracked
}

// list runs an iteration that fills listed, with no call back into Go.
func (l Lib) list(site fault.Site, order store.Order, iterate func() C.herr_t) (entries []entry, err error) {
	defer func() {
		C.free(unsafe.Pointer(listed.data))
		listed = C.sh_names_t{}
	}()
	listed.by_creation = order == store.ByCreation
	if err := l.status(site, iterate); err != nil {
		return nil, err
	}
	for all := string(unsafe.Slice((*byte)(unsafe.Pointer(listed.data)), listed.len)); len(all) > 0; {
		e := entry{kind: store.LinkKind(all[0]), created: binary.NativeEndian.Uint64([]byte(all[1:9]))}
		e.Name, all, _ = strings.Cut(all[9:], "\x00")
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.created, b.created), strings.Compare(a.Name, b.Name))
	})
	return entries, nil
}

// Lcreate creates a link. The target of a hard link is a path from at.
func (l Lib) Lcreate(at ID, path string, to store.Link) error {
	create, access := linkCreation(path), C.sh_constants.link_access
	switch to.Kind {
	case store.HardLink:
		return l.status(lcreateHard, func() C.herr_t {
			return C.H5Lcreate_hard(at.c(), l.str(to.Target), at.c(), l.str(path), create, access)
		})
	case store.SoftLink:
		return l.status(lcreateSoft, func() C.herr_t {
			return C.H5Lcreate_soft(l.str(to.Target), at.c(), l.str(path), create, access)
		})
	case store.ExternalLink:
		return l.status(lcreateExternal, func() C.herr_t {
			return C.H5Lcreate_external(l.str(to.File), l.str(to.Target), at.c(), l.str(path), create, access)
		})
	}
	return fmt.Errorf("a link of the custom kind %d: %w", to.Kind, errors.ErrUnsupported)
}

// LisShallowTree reports whether each object below the group at path has one link
// there, and lies less than depth links down.
func (l Lib) LisShallowTree(at ID, path string, depth int) (bool, error) {
	return l.test(lvisit, func() C.htri_t { return C.sh_shallow_tree(at.c(), l.str(path), C.int(depth)) })
}

// Ldelete removes a link.
func (l Lib) Ldelete(at ID, path string) error {
	return l.status(ldelete, func() C.herr_t { return C.H5Ldelete(at.c(), l.str(path), C.sh_constants.link_access) })
}
