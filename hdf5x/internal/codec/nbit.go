package codec

// The n-bit filter keeps only the significant bits of each number. Its
// parameters are their own count, whether there was nothing to drop, the number
// of elements, and then a description of the element's type.

// A packing describes one part of that type.
type packing struct {
	class, at, size int // at is its offset in a compound

	bigEndian         bool // for a number
	precision, offset int

	parts []packing // the base of an array, or the fields of a compound
}

// The classes of packing.
const (
	packedNumber = 1 + iota
	packedArray
	packedCompound
	packedWhole // anything else, kept as it is
)

var errBadNBit = damaged("bad n-bit parameters")

// packing parses the description that starts at parameter i, and returns where
// the next starts. Each part that it accepts takes at least a bit of input.
func (f Filter) packing(i, depth int) (p packing, next int, ok bool) {
	const maxDepth = 64
	p, next = packing{class: f.param(i), size: f.param(i + 1)}, i+2
	if p.size <= 0 || depth > maxDepth {
		return p, next, false
	}
	switch p.class {
	case packedNumber:
		p.bigEndian, p.precision, p.offset = f.param(next) == 1, f.param(next+1), f.param(next+2)
		return p, next + 3, p.precision > 0 && p.offset+p.precision <= 8*p.size
	case packedArray:
		base, end, ok := f.packing(next, depth+1)
		p.parts = []packing{base}
		return p, end, ok && p.size%base.size == 0
	case packedCompound:
		fields, room := f.param(next), p.size
		for next++; len(p.parts) < fields; {
			field, end, ok := f.packing(next+1, depth+1)
			field.at, room = f.param(next), room-field.size
			if !ok || field.at+field.size > p.size || room < 0 {
				return p, end, false
			}
			p.parts, next = append(p.parts, field), end
		}
		return p, next, fields > 0
	}
	return p, next, p.class == packedWhole
}

// unpack fills out, which is zero, with values of p.
func (p *packing) unpack(out []byte, r *bitReader) {
	for ; len(out) > 0 && !r.overran(); out = out[p.size:] {
		switch value := out[:p.size]; p.class {
		case packedNumber:
			p.unpackNumber(value, r)
		case packedArray:
			p.parts[0].unpack(value, r)
		case packedCompound:
			for i := range p.parts {
				field := &p.parts[i]
				field.unpack(value[field.at:][:field.size], r)
			}
		default:
			for i := range value {
				value[i] = byte(r.take(8))
			}
		}
	}
}

func (p *packing) unpackNumber(value []byte, r *bitReader) {
	if p.size <= 8 {
		putUint(value, r.take(p.precision)<<p.offset, p.bigEndian)
		return
	}
	for top := p.offset + p.precision; top > p.offset; {
		low := max((top-1)&^7, p.offset)
		i := low / 8
		if p.bigEndian {
			i = p.size - 1 - i
		}
		value[i], top = byte(r.take(top-low)<<(low%8)), low
	}
}

func (f Filter) decodeNBit(out, in []byte) ([]byte, error) {
	if f.param(1) != 0 {
		return unchanged(out, in)
	}
	count := f.param(2)
	p, _, ok := f.packing(3, 0)
	if !ok {
		return nil, errBadNBit
	}
	if count > len(out)/p.size {
		return nil, errTooLong
	}
	out = out[:count*p.size]
	clear(out)
	r := bitReader{data: in}
	if p.unpack(out, &r); r.overran() {
		return nil, errCutShort
	}
	return out, nil
}
