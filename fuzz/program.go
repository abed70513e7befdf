package fuzz

import (
	"bytes"
	"fmt"
	"slices"
)

// FormatVersion is the version of the inputs that a [Machine] reads. What an
// input of a released version means never changes.
//
// An input of version 1 is up to 128 steps, with stamps before or among them.
//
// A stamp is the bytes 0xFF, 0x81, N and ^N. N is the machine's highest opcode
// at the time of writing, which is why operations added later leave the input's
// meaning alone. The first stamp gives N, and each copy of it ends the step
// before. One is enough, but a Machine writes one before every step, so that a
// mutation spoils one step and not the whole input.
//
// A step is a selector byte, a byte whose low six bits are a length, and that
// many bytes of arguments. Bytes missing at its end are zeros. Selectors below
// 200 choose opcode 1 + selector%N; the others choose the engine's own
// operations.
//
// An input with no stamp, or for a higher N, is the empty program.
const FormatVersion = 1

const (
	maxOpcode = 200
	maxSteps  = 128
	maxArgs   = 63
)

// The first selector of each of the engine's operations. The gaps are their
// weights: a collection costs as much as hundreds of other steps.
const (
	selClose          = 200
	selCloseElsewhere = 224
	selFailOnce       = 230
	selFailOnward     = 242
	selForget         = 246
	selCollect        = 248
	selHeal           = 250
)

type program struct {
	opcodes byte // N
	steps   []step
}

type step struct {
	selector byte
	args     []byte
}

func stamp(opcodes byte) []byte { return []byte{0xFF, 0x80 + FormatVersion, opcodes, ^opcodes} }

// stampedOpcodes returns the N of the first stamp in input, or 0.
func stampedOpcodes(input []byte) byte {
	for {
		_, rest, _ := bytes.Cut(input, stamp(0)[:2])
		if len(rest) < 2 {
			return 0
		}
		if rest[0] != 0 && rest[1] == ^rest[0] {
			return rest[0]
		}
		input = rest
	}
}

// parse reads input for a machine whose highest opcode is given. The error
// says why the program is empty.
func parse(input []byte, opcodes byte) (program, error) {
	p := program{opcodes: stampedOpcodes(input)}
	if p.opcodes == 0 || p.opcodes > opcodes {
		return program{opcodes: opcodes}, fmt.Errorf("the input has no stamp of format version %d for opcodes up to %d", FormatVersion, opcodes)
	}
	for rest := range bytes.SplitSeq(input, stamp(p.opcodes)) {
		for len(rest) > 0 && len(p.steps) < maxSteps {
			s := step{selector: rest[0]}
			if rest = rest[1:]; len(rest) > 0 {
				end := min(1+int(rest[0]&maxArgs), len(rest))
				s.args, rest = rest[1:end], rest[end:]
			}
			p.steps = append(p.steps, s)
		}
	}
	return p, nil
}

func (p program) bytes() []byte {
	var steps [][]byte
	for _, s := range p.steps {
		steps = append(steps, append([]byte{s.selector, byte(len(s.args))}, s.args...))
	}
	return append(stamp(p.opcodes), bytes.Join(steps, stamp(p.opcodes))...)
}

// replace returns a copy of p with steps in place of p.steps[i:j].
func (p program) replace(i, j int, steps ...step) program {
	p.steps = slices.Concat(p.steps[:i], steps, p.steps[j:])
	return p
}
