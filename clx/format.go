package clx

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/internal/cl"
)

// A Format is the layout of a pixel. [Context.ImageFormats] lists those that a
// device supports.
type Format struct {
	Order ChannelOrder
	Type  ChannelType
}

func (f Format) String() string { return f.Order.String() + " " + f.Type.String() }

// A ChannelOrder says which channels a pixel has.
type ChannelOrder uint32

// The channel orders.
const (
	R         ChannelOrder = cl.R
	A         ChannelOrder = cl.A
	RG        ChannelOrder = cl.RG
	RA        ChannelOrder = cl.RA
	RGBA      ChannelOrder = cl.RGBA
	BGRA      ChannelOrder = cl.BGRA
	ARGB      ChannelOrder = cl.ARGB
	Intensity ChannelOrder = cl.INTENSITY
	Luminance ChannelOrder = cl.LUMINANCE
)

var channelOrders = map[ChannelOrder]struct {
	name     string
	channels int
}{
	R: {"R", 1}, A: {"A", 1}, RG: {"RG", 2}, RA: {"RA", 2}, RGBA: {"RGBA", 4}, BGRA: {"BGRA", 4}, ARGB: {"ARGB", 4},
	Intensity: {"Intensity", 1}, Luminance: {"Luminance", 1},
}

func (o ChannelOrder) String() string {
	if order, ok := channelOrders[o]; ok {
		return order.name
	}
	return fmt.Sprintf("ChannelOrder(%#x)", uint32(o))
}

// A ChannelType says how a channel is stored. Kernels see the Unorm types as
// floats from 0 to 1, and the Snorm types as floats from -1 to 1.
type ChannelType uint32

// The channel types.
const (
	Snorm8  ChannelType = cl.SNORM_INT8
	Snorm16 ChannelType = cl.SNORM_INT16
	Unorm8  ChannelType = cl.UNORM_INT8
	Unorm16 ChannelType = cl.UNORM_INT16
	Int8    ChannelType = cl.SIGNED_INT8
	Int16   ChannelType = cl.SIGNED_INT16
	Int32   ChannelType = cl.SIGNED_INT32
	Uint8   ChannelType = cl.UNSIGNED_INT8
	Uint16  ChannelType = cl.UNSIGNED_INT16
	Uint32  ChannelType = cl.UNSIGNED_INT32
	Float16 ChannelType = cl.HALF_FLOAT // held in a uint16
	Float32 ChannelType = cl.FLOAT
)

var channelTypes = map[ChannelType]struct {
	name   string
	scalar reflect.Kind
	size   int
}{
	Snorm8: {"Snorm8", reflect.Int8, 1}, Snorm16: {"Snorm16", reflect.Int16, 2},
	Unorm8: {"Unorm8", reflect.Uint8, 1}, Unorm16: {"Unorm16", reflect.Uint16, 2},
	Int8: {"Int8", reflect.Int8, 1}, Int16: {"Int16", reflect.Int16, 2}, Int32: {"Int32", reflect.Int32, 4},
	Uint8: {"Uint8", reflect.Uint8, 1}, Uint16: {"Uint16", reflect.Uint16, 2}, Uint32: {"Uint32", reflect.Uint32, 4},
	Float16: {"Float16", reflect.Uint16, 2}, Float32: {"Float32", reflect.Float32, 4},
}

func (t ChannelType) String() string {
	if typ, ok := channelTypes[t]; ok {
		return typ.name
	}
	return fmt.Sprintf("ChannelType(%#x)", uint32(t))
}

// pixelSize returns the bytes in a pixel, or 0 for a format that this package does not know.
func (f Format) pixelSize() int { return channelOrders[f.Order].channels * channelTypes[f.Type].size }

// holds checks that e is a channel of f, a whole pixel, or a byte.
func (f Format) holds(e *element) error {
	scalar, channels := channelTypes[f.Type].scalar, channelOrders[f.Order].channels
	switch {
	case e.err != nil:
		return e.err
	case scalar == reflect.Invalid || channels == 0:
		return fmt.Errorf("format %v: %w", f, errors.ErrUnsupported)
	case e.scalar == reflect.Uint8 && e.lanes == 1, e.scalar == scalar && (e.lanes == 1 || e.lanes == channels):
		return nil
	}
	return invalid("format %v needs elements of %v or [%d]%[2]v, not %[4]v", f, scalar, channels, e.typ)
}

// ImageFormats lists the formats that the device supports for images of 1, 2 or 3
// dimensions with the given access.
func (c *Context) ImageFormats(dims int, access Access) ([]Format, error) {
	if dims < 1 || dims > 3 {
		return nil, wrap("list", "image formats", invalid("an image has 1 to 3 dimensions, not %d", dims))
	}
	formats, err := orZero(c).imageFormats(image1D+imageKind(dims-1), access)
	return slices.Clone(formats), wrap("list", "image formats", err)
}

type formatList struct {
	formats []Format
	epoch   uint64 // each run of a test that injects faults must ask the driver anew
}

func (c *Context) imageFormats(kind imageKind, access Access) (formats []Format, err error) {
	err = c.h.Use(func(raw cl.Object) error {
		if err := access.check(); err != nil {
			return err
		}
		cache := &c.formats[kind][access]
		if known := cache.Load(); known != nil && known.epoch == fault.Epoch() {
			formats = known.formats
			return nil
		}
		all, err := cl.ImageFormats(raw, memoryFlags[access], imageKinds[kind].code)
		if err != nil {
			return err
		}
		var known []Format
		for _, f := range all {
			if f := (Format{ChannelOrder(f.Order), ChannelType(f.Type)}); f.pixelSize() != 0 {
				known = append(known, f)
			}
		}
		cache.Store(&formatList{known, fault.Epoch()})
		formats = known
		return nil
	})
	return formats, err
}
