package clx_test

import (
	"errors"
	"image"
	"image/color"
	"image/color/palette"
	"image/draw"
	"slices"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/clx"
)

var gray = clx.Format{Order: clx.R, Type: clx.Float32}

func pixels[T any](q *clx.Queue, m *clx.Image[T], n int) []T {
	data := make([]T, n)
	return must(data, m.Read(q, data))
}

func TestNewImageIsZero(t *testing.T) {
	c, q := open(t)
	for _, size := range []clx.Size{{Width: 3, Height: 2}, {Width: 700, Height: 500}, {Width: 70, Height: 90, Depth: 50}} {
		n := size.Width * size.Height * max(size.Depth, 1)
		check(t, must(clx.ImageFrom(c, gray, size, clx.ReadOnly, slices.Repeat([]float32{1}, n))).Close())
		wantSlice(t, pixels(q, must(clx.NewImage[float32](c, gray, size, clx.ReadOnly)), n), make([]float32, n)...)
	}
}

func TestRegionsOfAnImage(t *testing.T) {
	c, q := open(t)
	format, size, one := clx.Format{Order: clx.R, Type: clx.Int32}, clx.Size{Width: 3, Height: 2, Depth: 2}, clx.Size{Width: 1, Height: 2}
	src, m := must(clx.ImageFrom(c, format, size, clx.ReadWrite, ramp(12))), must(clx.NewImage[int32](c, format, size, clx.ReadWrite))
	step := c.Device().Alignment / 4
	b := must(must(clx.NewBuffer[int32](c, step+3)).Sub(step, 3))
	check(t, errors.Join(
		m.Copy(q, src),
		m.WriteAt(q, clx.Point{X: 1}, one, []int32{-1, -2}),
		m.FillAt(q, clx.Point{X: 2}, clx.Size{Width: 1, Height: 2, Depth: 2}, 99),
		m.CopyAt(q, clx.Point{Z: 1}, m, clx.Point{X: 1}, one),
		m.CopyToBuffer(q, clx.Point{X: 1, Z: 1}, one, b, 1),
		m.CopyFromBuffer(q, clx.Point{}, one, b, 1)))
	wantSlice(t, pixels(q, m, 12), 7, -1, 99, 10, -2, 99, -1, 7, 99, -2, 10, 99)
	got := make([]int32, 2)
	check(t, must(m.ReadAsync(q, clx.Point{Z: 1}, one, got)).Wait(t.Context()))
	wantSlice(t, got, -1, -2)
}

func TestEverySupportedFormatRoundTrips(t *testing.T) {
	c, q := open(t)
	formats := must(c.ImageFormats(2, clx.ReadOnly))
	if !slices.Contains(formats, clx.Format{Order: clx.RGBA, Type: clx.Unorm8}) {
		t.Errorf("got %v", formats)
	}
	for _, f := range formats {
		used := c.Budget().Used()
		m := must(clx.NewImage[byte](c, f, clx.Size{Width: 3, Height: 2}, clx.ReadOnly))
		n := int(c.Budget().Used() - used)
		pixel := []byte("0123456789abcdef")[:n/6]
		check(t, m.Fill(q, pixel...))
		wantSlice(t, pixels(q, m, n), slices.Repeat(pixel, 6)...)
	}
}

func TestBadImagesNeverReachTheDriver(t *testing.T) {
	c, q := open(t)
	size, short := clx.Size{Width: 2, Height: 2}, make([]float32, 3)
	m := must(clx.NewImage[float32](c, gray, size, clx.ReadWrite))
	for _, err := range []error{
		errOf(clx.ImageFrom(c, gray, size, clx.ReadOnly, short)), errOf(clx.ImageFrom[float32](c, gray, size, clx.ReadOnly, nil)),
		m.Write(q, short), m.Read(q, short), errOf(m.ReadAsync(q, clx.Point{}, size, short)), m.Fill(q), m.Fill(q, 1, 2),
		m.ReadAt(q, clx.Point{X: 1}, size, make([]float32, 4)), m.FillAt(q, clx.Point{Z: 1}, size, 0), m.Copy(q, m),
		m.CopyToBuffer(q, clx.Point{}, size, must(clx.BufferFrom(c, short)), 0),
		errOf(clx.NewImage[int32](c, gray, size, clx.ReadOnly)), errOf(clx.NewImage[[4]float32](c, gray, size, clx.ReadOnly)),
		errOf(clx.NewImage[float32](c, gray, clx.Size{Width: 2, Depth: 2}, clx.ReadOnly)),
		errOf(clx.NewImage[float32](c, gray, clx.Size{Width: 2, Height: 2, Depth: -1}, clx.ReadOnly)),
		errOf(clx.NewImage[float32](c, gray, clx.Size{Width: 1 << 40, Height: 1 << 40}, clx.ReadOnly)),
		errOf(clx.ImageFromGo(c, image.White, clx.ReadOnly)), errOf(clx.ImageFromGo(c, nil, clx.ReadOnly)),
		errOf(c.ImageFormats(4, clx.ReadOnly)), errOf(c.NewSampler(clx.Sampling{Edge: clx.Repeat})),
	} {
		wantErr(t, err, clx.ErrInvalid)
	}
	wantErr(t, errOf(clx.NewImage[byte](c, clx.Format{}, size, clx.ReadOnly)), errors.ErrUnsupported)
	wantErr(t, errOf(clx.NewImage[byte](c, clx.Format{Order: clx.BGRA, Type: clx.Float32}, size, clx.ReadOnly)), errors.ErrUnsupported)
	wantErr(t, errOf(m.ToGo(q)), errors.ErrUnsupported)
}

func TestImagesAndSamplersAsArguments(t *testing.T) {
	c, q := open(t)
	k, size := kernel(c, "shift"), clx.Size{Width: 3, Height: 1}
	src := must(clx.ImageFrom(c, gray, size, clx.ReadOnly, []float32{1, 2, 3}))
	dst := must(clx.NewImage[float32](c, gray, size, clx.WriteOnly))
	for edge, last := range map[clx.Edge]float32{clx.ClampToEdge: 3, clx.ClampToBorder: 0} {
		sampler := must(c.NewSampler(clx.Sampling{Edge: edge}))
		check(t, errors.Join(q.Run(k, clx.Global(3, 1), src, dst, sampler), sampler.Close()))
		wantSlice(t, pixels(q, dst, 3), 2, 3, last)
	}

	sampler, b := must(c.NewSampler(clx.Sampling{})), must(clx.NewBuffer[float32](c, 3))
	volume := must(clx.NewImage[float32](c, gray, clx.Size{Width: 3, Height: 1, Depth: 2}, clx.ReadOnly))
	for _, args := range [][]any{
		{b, dst, sampler}, {volume, dst, sampler}, {dst, dst, sampler}, {src, src, sampler}, {sampler, dst, sampler},
		{src, dst, 0}, {src, dst, clx.Raw(uint64(1))}, {src, dst, b},
	} {
		wantErr(t, q.Run(k, clx.Global(3, 1), args...), clx.ErrInvalid)
	}
	wantErr(t, q.Run(kernel(c, "axpy"), clx.Global(3), 1, src, b, 3), clx.ErrInvalid)
}

func TestLaunchOutlivesItsArguments(t *testing.T) {
	if !inChild(t, "MALLOC_PERTURB_=165", "GLIBC_TUNABLES=glibc.malloc.tcache_count=0") { // so that freed memory is spoilt
		return
	}
	c, q := open(t)
	size := clx.Size{Width: 3, Height: 1}
	for _, held := range []bool{false, true} {
		k, sampler, gate := kernel(c, "shift"), must(c.NewSampler(clx.Sampling{})), must(c.NewUserEvent())
		src := must(clx.ImageFrom(c, gray, size, clx.ReadOnly, []float32{1, 2, 3}))
		dst := must(clx.NewImage[float32](c, gray, size, clx.WriteOnly))
		slow(c, q)
		on := q
		if held {
			on = q.After(gate.Event)
		}
		check(t, errors.Join(on.Run(k, clx.Global(3, 1), src, dst, sampler), sampler.Close(), src.Close(), k.Close(), gate.Complete()))
		wantSlice(t, pixels(q, dst, 3), 2, 3, 3)
	}
}

func TestGoImagesRoundTrip(t *testing.T) {
	c, q := open(t)
	r, part := image.Rect(-1, 2, 5, 7), image.Rect(0, 3, 4, 6)
	sources := []image.Image{image.NewYCbCr(r, image.YCbCrSubsampleRatio420)}
	for _, m := range []draw.Image{
		image.NewGray(r), image.NewGray16(r), image.NewAlpha(r), image.NewAlpha16(r), image.NewRGBA(r), image.NewNRGBA(r),
		image.NewRGBA64(r), image.NewNRGBA64(r), image.NewCMYK(r), image.NewPaletted(r, palette.Plan9),
		image.NewPaletted(r, color.Palette{color.NRGBA{10, 20, 30, 1}}),
	} {
		for i := range r.Dx() * r.Dy() {
			m.Set(r.Min.X+i%r.Dx(), r.Min.Y+i/r.Dx(), color.NRGBA64{uint16(i * 2001), 0x1234, uint16(^i * 999), uint16(^(i * 1500))})
		}
		sources = append(sources, m, m.(interface {
			SubImage(image.Rectangle) image.Image
		}).SubImage(part))
	}
	for _, src := range sources {
		m, err := clx.ImageFromGo(c, src, clx.ReadOnly)
		if errors.Is(err, errors.ErrUnsupported) && strings.Contains(err.Error(), "format A ") && onDriver(c, "rusticl") {
			continue // OpenCL does not require alpha masks
		}
		got, bounds := must(must(m, err).ToGo(q)), src.Bounds()
		if got.Bounds() != bounds.Sub(bounds.Min) {
			t.Fatalf("%T has bounds %v", src, got.Bounds())
		}
		for i := range bounds.Dx() * bounds.Dy() {
			x, y := i%bounds.Dx(), i/bounds.Dx()
			if want := got.ColorModel().Convert(src.At(bounds.Min.X+x, bounds.Min.Y+y)); got.At(x, y) != want {
				t.Fatalf("%T has %v at (%d, %d), want %v", src, got.At(x, y), x, y, want)
			}
		}
	}

	wantErr(t, errOf(clx.ImageFromGo(c, (*image.RGBA)(nil), clx.ReadOnly)), clx.ErrInvalid)

	one := clx.Size{Width: 1, Height: 1}
	bgra := must(clx.ImageFrom(c, clx.Format{Order: clx.BGRA, Type: clx.Unorm8}, one, clx.ReadOnly, []byte{1, 2, 3, 4}))
	if got := must(bgra.ToGo(q)).At(0, 0); got != (color.NRGBA{3, 2, 1, 4}) {
		t.Errorf("got %v", got)
	}
	wide := image.NewGray16(image.Rect(0, 0, 1, 1))
	wide.SetGray16(0, 0, color.Gray16{Y: 0x1234})
	wantSlice(t, pixels(q, must(clx.ImageFromGo(c, wide, clx.ReadOnly)), 2), 0x34, 0x12)
}

func TestLinesAndArraysOfImages(t *testing.T) {
	c, q := open(t)
	kernels := must(must(c.Build(`
		kernel void line(read_only image1d_t m, global float *out) { *out = read_imagef(m, 2).x; }
		kernel void lines(read_only image1d_array_t m, global float *out) { *out = read_imagef(m, (int2)(2, 1)).x; }
		kernel void planes(read_only image2d_array_t m, global float *out) { *out = read_imagef(m, (int4)(2, 1, 2, 0)).x; }`)).Kernels())
	out := must(clx.NewBuffer[float32](c, 1))
	for _, test := range []struct {
		kernel string
		size   clx.Size
		at     clx.Point
	}{
		{"line", clx.Size{Width: 4}, clx.Point{X: 2}},
		{"lines", clx.Size{Width: 4, Height: 3}, clx.Point{X: 2, Y: 1}},
		{"planes", clx.Size{Width: 4, Height: 2, Depth: 3}, clx.Point{X: 2, Y: 1, Z: 2}},
		{"lines", clx.Size{Width: 2048, Height: 200}, clx.Point{X: 2, Y: 1}}, // large enough to be zeroed by commands
		{"planes", clx.Size{Width: 400, Height: 300, Depth: 3}, clx.Point{X: 2, Y: 1, Z: 2}},
	} {
		t.Run(test.kernel, func(t *testing.T) {
			from, blank, size := clx.ImageArrayFrom[float32], clx.NewImageArray[float32], test.size
			if size.Height == 0 {
				from, blank = clx.ImageFrom[float32], clx.NewImage[float32]
			}
			data := make([]float32, size.Width*max(size.Height, 1)*max(size.Depth, 1))
			m := must(blank(c, gray, size, clx.ReadOnly))
			wantSlice(t, pixels(q, m, len(data)), data...)
			for i := range data {
				data[i] = float32(i)
			}
			index, one := test.at.X+size.Width*(test.at.Y+size.Height*test.at.Z), clx.Size{Width: 1, Height: min(size.Height, 1)}
			check(t, errors.Join(m.Copy(q, must(from(c, gray, size, clx.ReadOnly, data))), q.Run(kernels[test.kernel], clx.Global(1), m, out)))
			wantSlice(t, read(q, out), float32(index))

			check(t, errors.Join(m.FillAt(q, test.at, one, -1), m.CopyAt(q, clx.Point{}, m, test.at, one), m.CopyToBuffer(q, test.at, one, out, 0)))
			data[0], data[index] = -1, -1
			wantSlice(t, pixels(q, m, len(data)), data...)
			wantSlice(t, read(q, out), -1)
			check(t, errors.Join(m.Fill(q, 3), m.Write(q, data)))
			wantSlice(t, pixels(q, m, len(data)), data...)

			wantErr(t, m.Copy(q, m), clx.ErrInvalid, "overlap")
			for name, k := range kernels {
				if name != test.kernel {
					wantErr(t, q.Run(k, clx.Global(1), m, out), clx.ErrInvalid)
				}
			}
		})
	}
	for _, size := range []clx.Size{{Width: 1}, {Width: 1, Height: c.Device().MaxImageLayers + 1}, {Width: 1, Depth: 1}} {
		wantErr(t, errOf(clx.NewImageArray[float32](c, gray, size, clx.ReadOnly)), clx.ErrInvalid)
	}
}
