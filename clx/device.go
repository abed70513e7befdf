package clx

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/internal/cl"
)

// A Platform is one vendor's OpenCL driver.
type Platform struct {
	Name, Vendor, Version string
	Extensions            []string

	id uintptr
}

// A Kind is a sort of device.
type Kind int

// The kinds of device.
const (
	CPU         Kind = cl.DEVICE_TYPE_CPU
	GPU         Kind = cl.DEVICE_TYPE_GPU
	Accelerator Kind = cl.DEVICE_TYPE_ACCELERATOR
)

func (k Kind) String() string {
	switch k {
	case CPU:
		return "CPU"
	case GPU:
		return "GPU"
	case Accelerator:
		return "accelerator"
	}
	return "other"
}

// A Device describes a processor that runs kernels. It needs no closing.
// Amounts of memory are in bytes.
type Device struct {
	Name, Vendor, Version, DriverVersion string
	Kind                                 Kind
	Platform                             Platform
	Extensions                           []string

	ComputeUnits     int
	ClockMHz         int
	AddressBits      int
	MaxWorkGroupSize int
	MaxWorkItemSizes [3]int

	GlobalMemory      int64
	LocalMemory       int64
	MaxAllocation     int64 // the largest buffer or image
	MaxConstantBuffer int64
	Alignment         int  // a sub-buffer starts at a multiple of this
	SharesHostMemory  bool // false for a discrete GPU

	MaxImage2D, MaxImage3D Size // zero if the device has no images
	MaxImageLayers         int  // the most images in an array

	id uintptr
}

// String returns the names of the device and its platform.
func (d Device) String() string { return d.Name + " (" + d.Platform.Name + ")" }

// HasExtension reports whether the device has an extension, such as "cl_khr_fp64".
func (d Device) HasExtension(name string) bool { return slices.Contains(d.Extensions, name) }

func (d Device) isDiscreteGPU() bool { return d.Kind == GPU && !d.SharesHostMemory }

// Platforms lists the installed drivers, or returns [ErrNoDriver].
func Platforms() ([]Platform, error) {
	platforms, err := listPlatforms()
	return platforms, wrap("list", "platforms", err)
}

// Devices lists the platform's devices.
func (p Platform) Devices() ([]Device, error) {
	devices, err := p.listDevices()
	return devices, wrap("list", "devices", err)
}

// Devices lists the devices of all platforms, or returns [ErrNoDriver].
func Devices() ([]Device, error) {
	devices, err := listDevices()
	return devices, wrap("list", "devices", err)
}

// collect returns what get gives for each item. One broken driver or device must
// not hide the others, so its error counts only if nothing else is found.
func collect[I, T any](items []I, get func(I) ([]T, error)) (all []T, broken error) {
	for _, item := range items {
		found, err := get(item)
		if errors.Is(err, fault.ErrInjected) { // a test of the caller's error handling
			return nil, err
		}
		if broken = errors.Join(broken, err); err == nil {
			all = append(all, found...)
		}
	}
	if len(all) == 0 {
		return nil, broken
	}
	return all, nil
}

func listPlatforms() ([]Platform, error) {
	ids, err := cl.Platforms()
	if err != nil {
		return nil, err
	}
	return collect(ids, func(id uintptr) ([]Platform, error) {
		p, err := describePlatform(id)
		return []Platform{p}, err
	})
}

func describePlatform(id uintptr) (Platform, error) {
	q, name := cl.QueryPlatform(id)
	p := Platform{
		Name:       name,
		Vendor:     q.Text(cl.PLATFORM_VENDOR),
		Version:    q.Text(cl.PLATFORM_VERSION),
		Extensions: strings.Fields(q.Text(cl.PLATFORM_EXTENSIONS)),
		id:         id,
	}
	return p, q.Err
}

func listDevices() ([]Device, error) {
	platforms, err := listPlatforms()
	if err != nil {
		return nil, err
	}
	devices, err := collect(platforms, Platform.listDevices)
	if len(devices) == 0 {
		return nil, cmp.Or(err, ErrNoDriver)
	}
	return devices, nil
}

func (p Platform) listDevices() ([]Device, error) {
	if p.id == 0 {
		return nil, invalid("the Platform did not come from Platforms")
	}
	ids, err := cl.Devices(p.id)
	if err != nil {
		return nil, err
	}
	return collect(ids, func(id uintptr) ([]Device, error) {
		d, err := describeDevice(p, id)
		return []Device{d}, err
	})
}

func describeDevice(p Platform, id uintptr) (Device, error) {
	q := cl.QueryDevice(id)
	d := Device{
		Name:              q.Text(cl.DEVICE_NAME),
		Vendor:            q.Text(cl.DEVICE_VENDOR),
		Version:           q.Text(cl.DEVICE_VERSION),
		DriverVersion:     q.Text(cl.DRIVER_VERSION),
		Platform:          p,
		Extensions:        strings.Fields(q.Text(cl.DEVICE_EXTENSIONS)),
		ComputeUnits:      q.Uint(cl.DEVICE_MAX_COMPUTE_UNITS),
		ClockMHz:          q.Uint(cl.DEVICE_MAX_CLOCK_FREQUENCY),
		AddressBits:       q.Uint(cl.DEVICE_ADDRESS_BITS),
		MaxWorkGroupSize:  q.Size(cl.DEVICE_MAX_WORK_GROUP_SIZE),
		GlobalMemory:      cl.Value[int64](q, cl.DEVICE_GLOBAL_MEM_SIZE),
		LocalMemory:       cl.Value[int64](q, cl.DEVICE_LOCAL_MEM_SIZE),
		MaxAllocation:     cl.Value[int64](q, cl.DEVICE_MAX_MEM_ALLOC_SIZE),
		MaxConstantBuffer: cl.Value[int64](q, cl.DEVICE_MAX_CONSTANT_BUFFER_SIZE),
		Alignment:         max(q.Uint(cl.DEVICE_MEM_BASE_ADDR_ALIGN)/8, 1),
		SharesHostMemory:  q.Uint(cl.DEVICE_HOST_UNIFIED_MEMORY) != 0,
		id:                id,
	}
	copy(d.MaxWorkItemSizes[:], cl.Values[int](q, cl.DEVICE_MAX_WORK_ITEM_SIZES))
	kinds := cl.Value[uint64](q, cl.DEVICE_TYPE)
	for _, k := range []Kind{GPU, Accelerator, CPU} { // a simulator claims all three
		if kinds&uint64(k) != 0 {
			d.Kind = k
		}
	}
	if q.Uint(cl.DEVICE_IMAGE_SUPPORT) != 0 {
		d.MaxImage2D = Size{q.Size(cl.DEVICE_IMAGE2D_MAX_WIDTH), q.Size(cl.DEVICE_IMAGE2D_MAX_HEIGHT), 0}
		d.MaxImageLayers = q.Size(cl.DEVICE_IMAGE_MAX_ARRAY_SIZE)
		d.MaxImage3D = Size{
			q.Size(cl.DEVICE_IMAGE3D_MAX_WIDTH), q.Size(cl.DEVICE_IMAGE3D_MAX_HEIGHT), q.Size(cl.DEVICE_IMAGE3D_MAX_DEPTH),
		}
	}
	return d, q.Err
}
