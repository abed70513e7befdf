package clx

import (
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"reflect"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/internal/cl"
)

// ImageFromGo makes a 2D image from a Go one. Gray images become R, alpha masks
// A, and all others RGBA with alpha not premultiplied. The channels are Unorm16
// if src has 16 bits, and otherwise Unorm8.
func ImageFromGo(c *Context, src image.Image, access Access) (*Image[byte], error) {
	if v := reflect.ValueOf(src); src == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, wrap("create", "image", invalid("the Go image is nil"))
	}
	bounds := src.Bounds()
	format, size := formatFor(src.ColorModel()), Size{Width: bounds.Dx(), Height: bounds.Dy()}
	// Before converting: a uniform image is boundless.
	probe := picture{kind: image2D, format: format, size: size, access: access}
	if _, err := probe.checkNew(orZero(c), elementFor[byte]()); err != nil {
		return nil, wrap("create", "image", err)
	}
	return ImageFrom(c, format, size, access, packedPixels(src, format))
}

func formatFor(model color.Model) Format {
	if _, ok := model.(color.Palette); !ok { // a Palette cannot be compared
		switch model {
		case color.GrayModel:
			return Format{R, Unorm8}
		case color.Gray16Model:
			return Format{R, Unorm16}
		case color.AlphaModel:
			return Format{A, Unorm8}
		case color.Alpha16Model:
			return Format{A, Unorm16}
		case color.RGBA64Model, color.NRGBA64Model:
			return Format{RGBA, Unorm16}
		}
	}
	return Format{RGBA, Unorm8}
}

// newGoImage returns a Go image whose pixels are laid out as f's, but for the
// order of bytes and of channels, or nil.
func newGoImage(f Format, r image.Rectangle) draw.Image {
	gray := f.Order == R || f.Order == Luminance || f.Order == Intensity
	colour := channelOrders[f.Order].channels == 4
	switch narrow, wide := f.Type == Unorm8 || f.Type == Uint8, f.Type == Unorm16 || f.Type == Uint16; {
	case gray && narrow:
		return image.NewGray(r)
	case gray && wide:
		return image.NewGray16(r)
	case f.Order == A && narrow:
		return image.NewAlpha(r)
	case f.Order == A && wide:
		return image.NewAlpha16(r)
	case colour && narrow:
		return image.NewNRGBA(r)
	case colour && wide:
		return image.NewNRGBA64(r)
	}
	return nil
}

// pixelsOf returns the memory of an image that needs no conversion, or nil.
func pixelsOf(m image.Image) (pix []byte, stride int) {
	switch m := m.(type) {
	case *image.Gray:
		return m.Pix, m.Stride
	case *image.Gray16:
		return m.Pix, m.Stride
	case *image.Alpha:
		return m.Pix, m.Stride
	case *image.Alpha16:
		return m.Pix, m.Stride
	case *image.NRGBA:
		return m.Pix, m.Stride
	case *image.NRGBA64:
		return m.Pix, m.Stride
	case *image.RGBA:
		if m.Opaque() {
			return m.Pix, m.Stride
		}
	}
	return nil, 0
}

func packedPixels(src image.Image, f Format) []byte {
	bounds := src.Bounds()
	pix, stride := pixelsOf(src)
	if pix == nil {
		pix, stride = pixelsOf(convert(src, f))
	}
	row := bounds.Dx() * f.pixelSize()
	if f.Type == Unorm8 && stride == row {
		return pix[:row*bounds.Dy()]
	}
	packed := make([]byte, row*bounds.Dy())
	for y := range bounds.Dy() {
		copy(packed[y*row:][:row], pix[y*stride:])
	}
	if f.Type == Unorm16 {
		swapBytes(packed)
	}
	return packed
}

// convert returns a copy of src that has f's pixels.
func convert(src image.Image, f Format) image.Image {
	bounds := src.Bounds()
	var dst draw.Image
	switch src.(type) {
	case *image.YCbCr, *image.CMYK:
		dst = image.NewRGBA(bounds) // they are opaque, and draw has fast paths to this
	case *image.RGBA, *image.RGBA64, *image.NYCbCrA:
		dst = newGoImage(f, bounds)
	default: // draw would premultiply, which spoils the colour of faint pixels
		dst = newGoImage(f, bounds)
		for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
			for x := bounds.Min.X; x < bounds.Max.X; x++ {
				dst.Set(x, y, src.At(x, y))
			}
		}
		return dst
	}
	draw.Draw(dst, bounds, src, bounds.Min, draw.Src)
	return dst
}

// swapBytes converts 16-bit channels between Go's big-endian and the device's order.
func swapBytes(pix []byte) {
	for i := 0; i < len(pix); i += 2 {
		binary.NativeEndian.PutUint16(pix[i:], binary.BigEndian.Uint16(pix[i:]))
	}
}

// ToGo reads a 2D image of unsigned 8- or 16-bit channels into an [image.Gray],
// [image.Alpha], [image.NRGBA], or the 16-bit form of one of those.
func (m *Image[T]) ToGo(q *Queue) (image.Image, error) {
	dst, err := m.core().toGo(q)
	return dst, wrap("read", "image", err)
}

func (m *picture) toGo(q *Queue) (image.Image, error) {
	if m.h == nil {
		return nil, handle.ErrClosed
	}
	var dst image.Image
	if m.kind == image2D {
		dst = newGoImage(m.format, image.Rect(0, 0, m.size.Width, m.size.Height))
	}
	if dst == nil {
		return nil, fmt.Errorf("no Go type holds a %v of %v: %w", m.kind, m.format, errors.ErrUnsupported)
	}
	pix, _ := pixelsOf(dst)
	if _, err := m.transfer(q, blocking, cl.ToHost, Point{}, m.size, pix); err != nil {
		return nil, err
	}
	channel := channelTypes[m.format.Type].size
	if channel == 2 {
		swapBytes(pix)
	}
	if source, ok := map[ChannelOrder][4]int{BGRA: {2, 1, 0, 3}, ARGB: {1, 2, 3, 0}}[m.format.Order]; ok {
		var stored [8]byte
		for ; len(pix) > 0; pix = pix[4*channel:] {
			copy(stored[:], pix)
			for to, from := range source {
				copy(pix[to*channel:][:channel], stored[from*channel:])
			}
		}
	}
	return dst, nil
}
