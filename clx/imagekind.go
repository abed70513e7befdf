package clx

import "github.com/safehandle/safehandle/internal/cl"

// An imageKind is one of OpenCL's types of image.
type imageKind int

const (
	image1D imageKind = iota
	image2D
	image3D
	array1D
	array2D
)

var imageKinds = [...]struct {
	name, param string
	code        uintptr
	axes        []uintptr // the properties that give its size
}{
	image1D: {"1D image", "image1d_t", cl.MEM_OBJECT_IMAGE1D, []uintptr{cl.IMAGE_WIDTH}},
	image2D: {"2D image", "image2d_t", cl.MEM_OBJECT_IMAGE2D, []uintptr{cl.IMAGE_WIDTH, cl.IMAGE_HEIGHT}},
	image3D: {"3D image", "image3d_t", cl.MEM_OBJECT_IMAGE3D, []uintptr{cl.IMAGE_WIDTH, cl.IMAGE_HEIGHT, cl.IMAGE_DEPTH}},
	array1D: {"1D image array", "image1d_array_t", cl.MEM_OBJECT_IMAGE1D_ARRAY, []uintptr{cl.IMAGE_WIDTH, cl.IMAGE_ARRAY_SIZE}},
	array2D: {"2D image array", "image2d_array_t", cl.MEM_OBJECT_IMAGE2D_ARRAY, []uintptr{cl.IMAGE_WIDTH, cl.IMAGE_HEIGHT, cl.IMAGE_ARRAY_SIZE}},
}

func (k imageKind) String() string { return imageKinds[k].name }

// kindOf returns the kind of a single image of that size.
func kindOf(size Size) imageKind {
	switch {
	case size.Depth != 0:
		return image3D
	case size.Height != 0:
		return image2D
	}
	return image1D
}

// arrayKindOf returns the kind of an array of that size.
func arrayKindOf(size Size) imageKind {
	if size.Depth != 0 {
		return array2D
	}
	return array1D
}

// extent returns a size within an image as the driver takes it.
func (k imageKind) extent(size Size) [3]int {
	if k == image1D && size.Height == 0 {
		size.Height = 1
	}
	return size.triple()
}

// limit returns the largest size that d allows.
func (k imageKind) limit(d *Device) Size {
	flat := d.MaxImage2D
	return [...]Size{
		image1D: {Width: flat.Width}, image2D: flat, image3D: d.MaxImage3D,
		array1D: {flat.Width, d.MaxImageLayers, 0}, array2D: {flat.Width, flat.Height, d.MaxImageLayers},
	}[k]
}
