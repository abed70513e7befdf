package clx

import (
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/internal/cl"
)

// A Sampler says how a kernel reads an image between and beyond its pixels.
type Sampler struct{ object }

// An Edge says what a sampler reads outside an image.
type Edge int

// The edges.
const (
	ClampToEdge   Edge = iota // the nearest pixel
	ClampToBorder             // zero
	Repeat                    // the image again; needs Normalized
	Mirror                    // the image reflected; needs Normalized
)

var addressingModes = map[Edge]uintptr{
	ClampToEdge: cl.ADDRESS_CLAMP_TO_EDGE, ClampToBorder: cl.ADDRESS_CLAMP,
	Repeat: cl.ADDRESS_REPEAT, Mirror: cl.ADDRESS_MIRRORED_REPEAT,
}

// Sampling describes a sampler.
type Sampling struct {
	Edge       Edge
	Normalized bool // coordinates run from 0 to 1, instead of counting pixels
	Linear     bool // interpolate, instead of taking the nearest pixel
}

// NewSampler makes a sampler.
func (c *Context) NewSampler(s Sampling) (*Sampler, error) {
	c = orZero(c)
	o, err := c.own("clx.Sampler", func() (cl.Object, error) {
		addressing, ok := addressingModes[s.Edge]
		if !ok || s.Edge >= Repeat && !s.Normalized {
			return cl.Object{}, invalid("the Edge is unknown, or needs Normalized coordinates")
		}
		filter := uintptr(cl.FILTER_NEAREST)
		if s.Linear {
			filter = cl.FILTER_LINEAR
		}
		return cl.CreateSampler(c.raw, s.Normalized, addressing, filter)
	})
	return made(&Sampler{o}, "create", "sampler", err)
}

// Close releases the sampler. Launches that have been enqueued still run.
func (s *Sampler) Close() error { return wrap("close", "sampler", orZero(s).h.Close()) }

func (s *Sampler) bind(p *param, v *argument, u *use) error {
	if s.h == nil {
		return handle.ErrClosed
	}
	if p.class != samplerParam {
		return p.refuse("a sampler")
	}
	v.setObject(&s.object)
	u.object = &s.object
	return nil
}
