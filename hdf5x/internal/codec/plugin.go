package codec

import (
	"errors"
	"slices"
)

// This file has what libhdf5 needs, beside Encode, to use this package in place of a plugin.

// Complete returns f with the parameters that its plugin adds when a dataset is
// created. number is the size of an element or, in an array type, of its base.
func (f Filter) Complete(element, number, chunk int) Filter {
	atLeast := func(n int) []uint32 {
		params := make([]uint32, max(n, len(f.Params)))
		copy(params, f.Params)
		return params
	}
	switch f.ID {
	case LZF:
		const revision, version = 4, 0x105
		f.Params = []uint32{revision, version, uint32(chunk)}
	case Blosc:
		const revision = 2
		f.Params = atLeast(bloscLevel)
		copy(f.Params, []uint32{revision, bloscVersion, uint32(number), uint32(chunk)})
	case Bitshuffle:
		const major, minor = 0, 4
		f.Params = append([]uint32{major, minor, uint32(element)}, f.Params...)
	}
	return f
}

// AsGiven returns the filter that must be given to Complete to get f.
func (f Filter) AsGiven() Filter {
	if f.ID == Bitshuffle {
		f.Params = f.Params[min(3, len(f.Params)):]
	}
	return f
}

// SameCoding reports whether two filters differ in no more than the release of their plugin.
func (f Filter) SameCoding(g Filter) bool {
	release := 0
	if f.ID == LZF || f.ID == Blosc || f.ID == Bitshuffle {
		release = min(2, len(f.Params), len(g.Params))
	}
	return f.ID == g.ID && slices.Equal(f.Params[release:], g.Params[release:])
}

// Undo decodes bytes whose decoded size is not known, but is at most limit. The
// result is valid until the next use of s.
func (f Filter) Undo(s *Scratch, in []byte, limit int) ([]byte, error) {
	for room := max(4*len(in), cap(s.whole), 4096); ; room *= 4 {
		out, err := f.decode(s, sized(&s.whole, min(room, limit)), in)
		if !errors.Is(err, errTooLong) || room >= limit {
			return out, err
		}
	}
}
