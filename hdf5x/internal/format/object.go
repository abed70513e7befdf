package format

import (
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// classify says what kind of object h describes, or gives zero.
func (h *header) classify() store.Kind {
	var has uint32
	for i := range h.messages {
		has |= 1 << h.messages[i].kind
	}
	const dataset = 1<<datatypeMessage | 1<<dataspaceMessage
	switch {
	case has&(1<<symbolTableMessage|1<<linkInfoMessage) != 0:
		return store.KindGroup
	case has&dataset == dataset:
		return store.KindDataset
	case has&(1<<datatypeMessage) != 0:
		return store.KindNamedType
	}
	return 0
}

func (h *header) Kind() store.Kind { return h.kind }

func (h *header) Stat() (store.Address, int, error) {
	return store.Address(h.address), int(h.links), nil
}

func (h *header) Tracks() (orders store.Tracking, err error) {
	if h.flags&tracksAttrOrder != 0 {
		orders = store.AttrOrder
	}
	ordered := false
	if m := h.find(linkInfoMessage); m != nil {
		_, ordered, err = group{h}.denseLinks(m)
	}
	if ordered {
		orders |= store.LinkOrder
	}
	return orders, err
}

func (h *header) Close() error { return nil }

type namedType struct{ *header }

func (t namedType) Type() (*dtype.Type, error) {
	c := t.open(datatypeMessage)
	return t.file.decodeDatatype(&c), c.err
}

// typeGrowth is the most bytes of a decoded Type for each byte of its message.
const typeGrowth = 64

// decodeDatatype returns nil if it fails.
func (f *File) decodeDatatype(c *cursor) *dtype.Type {
	if c.fail(f.allow(c.place, typeGrowth*uint64(len(c.rest)))); c.err != nil {
		return nil
	}
	t, err := dtype.ParseStored(c.rest, f.addressSize)
	if err != nil {
		c.fail(c.damaged(err.Error()))
	}
	return t
}
