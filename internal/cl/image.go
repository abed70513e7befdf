package cl

import "github.com/safehandle/safehandle/handle/fault"

var (
	getImageFormats = declare("clGetSupportedImageFormats", 6, fault.Call)
	createImage     = declare("clCreateImage", 6, fault.Acquire)
	getImageInfo    = declare("clGetImageInfo", 5, fault.Call)
	readImage       = declare("clEnqueueReadImage", 11, fault.Call)
	writeImage      = declare("clEnqueueWriteImage", 11, fault.Call)
	copyImage       = declare("clEnqueueCopyImage", 9, fault.Call)
	imageToBuffer   = declare("clEnqueueCopyImageToBuffer", 9, fault.Call)
	bufferToImage   = declare("clEnqueueCopyBufferToImage", 9, fault.Call)
	createSampler   = declare("clCreateSampler", 5, fault.Acquire)
)

// ImageFormat is cl_image_format.
type ImageFormat struct{ Order, Type uint32 }

// imageDesc is cl_image_desc.
type imageDesc struct {
	kind                 uint32
	width, height, depth uintptr
	layers               uintptr
	_, _                 uintptr // row pitch, slice pitch
	_, _                 uint32  // mip levels, samples
	_                    uintptr // buffer
}

// ImageFormats lists the formats that a context supports for a kind of image.
func ImageFormats(context Object, flags, kind uintptr) ([]ImageFormat, error) {
	return enumerate[ImageFormat](getImageFormats, context.ID, flags, kind)
}

// CreateImage makes an image. If there is host memory, its pixels are packed.
// The layers of an array are its last axis.
func CreateImage(context Object, flags, kind uintptr, format ImageFormat, size [3]int, host []byte) (Object, error) {
	desc := imageDesc{kind: uint32(kind), width: uintptr(size[0]), height: uintptr(size[1]), depth: uintptr(size[2])}
	switch kind {
	case MEM_OBJECT_IMAGE1D_ARRAY:
		desc.layers, desc.height = desc.height, 1
	case MEM_OBJECT_IMAGE2D_ARRAY:
		desc.layers, desc.depth = desc.depth, 1
	}
	return createImage.with(context.ID, flags).small(BytesOf(&format)).small(BytesOf(&desc)).in(host).object(Memory)
}

// QueryImage starts reading an image's properties.
func QueryImage(image Object) *Query { return query(getImageInfo, image.ID) }

// TransferImage copies between packed pixels on the host and a region of an image.
func TransferImage(o Order, d Direction, image Object, origin, region [3]int, host []byte) error {
	return o.start(d.choose(readImage, writeImage), image.ID, nonBlocking).
		triple(origin).triple(region).word(0, 0).in(host).enqueue(o)
}

// CopyImage copies between images of one format.
func CopyImage(o Order, dst Object, to [3]int, src Object, from, region [3]int) error {
	return o.start(copyImage, src.ID, dst.ID).triple(from).triple(to).triple(region).enqueue(o)
}

// CopyImageToBuffer packs a region of an image into a buffer.
func CopyImageToBuffer(o Order, buffer Object, offset int, image Object, origin, region [3]int) error {
	return o.start(imageToBuffer, image.ID, buffer.ID).triple(origin).triple(region).word(uintptr(offset)).enqueue(o)
}

// CopyBufferToImage is the inverse of CopyImageToBuffer.
func CopyBufferToImage(o Order, buffer Object, offset int, image Object, origin, region [3]int) error {
	return o.start(bufferToImage, buffer.ID, image.ID, uintptr(offset)).triple(origin).triple(region).enqueue(o)
}

// CreateSampler makes a sampler.
func CreateSampler(context Object, normalized bool, addressing, filter uintptr) (Object, error) {
	return createSampler.with(context.ID, boolean(normalized), addressing, filter).object(Sampler)
}
