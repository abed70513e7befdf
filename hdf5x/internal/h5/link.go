package h5

// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/safehandle/safehandle/handle/fault"
)

var (
	lexists         = call("H5Lexists")
	lgetInfo        = call("H5Lget_info")
	lgetVal         = call("H5Lget_val")
	literate        = call("H5Literate_by_name")
	lcreateHard     = call("H5Lcreate_hard")
	lcreateSoft     = call("H5Lcreate_soft")
	lcreateExternal = call("H5Lcreate_external")
	ldelete         = call("H5Ldelete")
)

// The kinds of link that libhdf5 defines. Applications may add others.
const (
	HardLink     = C.H5L_TYPE_HARD
	SoftLink     = C.H5L_TYPE_SOFT
	ExternalLink = C.H5L_TYPE_EXTERNAL
)

// A Link is where a name leads.
type Link struct {
	Kind         int
	File, Target string
}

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

// Lget describes a link without following it.
func (l Lib) Lget(at ID, path string) (Link, error) {
	kind, err := invoke(lgetInfo, func() C.int { return C.sh_link_info(at.c(), l.str(path), &out.size) })
	link := Link{Kind: int(kind)}
	if err != nil || kind != SoftLink && kind != ExternalLink {
		return link, err
	}
	value := make([]byte, out.size+1)
	err = l.status(lgetVal, func() C.herr_t {
		return C.H5Lget_val(at.c(), l.str(path), data(value), C.size_t(len(value)), C.sh_constants.link_access)
	})
	target := string(value)
	if kind == ExternalLink { // a byte of flags, then two strings
		link.File, target, _ = strings.Cut(target[1:], "\x00")
	}
	link.Target, _, _ = strings.Cut(target, "\x00")
	return link, err
}

// Lnames returns the names in the group at path, sorted, and the set of those
// that are not hard links.
func (l Lib) Lnames(at ID, path string) (names []string, indirect map[string]bool, err error) {
	return l.names(literate, func() C.herr_t { return C.sh_link_names(at.c(), l.str(path), &listed) })
}

var listed C.sh_names_t

// names runs an iteration that fills listed, with no call back into Go.
func (l Lib) names(site fault.Site, iterate func() C.herr_t) (names []string, marked map[string]bool, err error) {
	defer func() {
		C.free(unsafe.Pointer(listed.data))
		listed = C.sh_names_t{}
	}()
	if err := l.status(site, iterate); err != nil {
		return nil, nil, err
	}
	all := string(unsafe.Slice((*byte)(unsafe.Pointer(listed.data)), listed.len))
	for len(all) > 0 {
		name, rest, _ := strings.Cut(all[1:], "\x00")
		names = append(names, name)
		if all[0] != 0 {
			if marked == nil {
				marked = make(map[string]bool)
			}
			marked[name] = true
		}
		all = rest
	}
	slices.Sort(names)
	return names, marked, nil
}

// Lcreate creates a link. The target of a hard link is a path from at.
func (l Lib) Lcreate(at ID, path string, to Link) error {
	create, access := linkCreation(path), C.sh_constants.link_access
	switch to.Kind {
	case HardLink:
		return l.status(lcreateHard, func() C.herr_t {
			return C.H5Lcreate_hard(at.c(), l.str(to.Target), at.c(), l.str(path), create, access)
		})
	case SoftLink:
		return l.status(lcreateSoft, func() C.herr_t {
			return C.H5Lcreate_soft(l.str(to.Target), at.c(), l.str(path), create, access)
		})
	case ExternalLink:
		return l.status(lcreateExternal, func() C.herr_t {
			return C.H5Lcreate_external(l.str(to.File), l.str(to.Target), at.c(), l.str(path), create, access)
		})
	}
	return fmt.Errorf("a link of the custom kind %d: %w", to.Kind, errors.ErrUnsupported)
}

// Ldelete removes a link.
func (l Lib) Ldelete(at ID, path string) error {
	return l.status(ldelete, func() C.herr_t { return C.H5Ldelete(at.c(), l.str(path), C.sh_constants.link_access) })
}
