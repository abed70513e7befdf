package fuzz

import (
	"fmt"
	"slices"
)

// FormatVersion is the version of the inputs that a [Machine] reads. What an
// input of a released version means never changes.
//
// An input of version 1 is the byte 1, a byte N, and up to 128 steps. N is the
// machine's highest opcode at the time of writing, which is why operations
// added later leave its meaning alone. A step is a selector byte, a byte whose
// low six bits are a length, and that many bytes of arguments. Selectors below
// 200 choose opcode 1 + selector%N; the others choose the engine's own
// operations. Bytes missing at the end are zeros. An input for another version
// or a higher N is the empty program.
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

// parse reads input for a machine whose highest opcode is given. The error
// says why the program is empty.
func parse(input []byte, opcodes byte) (program, error) {
	if len(input) < 2 || input[0] != FormatVersion || input[1] == 0 || input[1] > opcodes {
		return program{opcodes: opcodes}, fmt.Errorf("the input does not start with format version %d and an opcode count from 1 to %d", FormatVersion, opcodes)
	}
	p := program{opcodes: input[1]}
	for rest := input[2:]; len(rest) > 0 && len(p.steps) < maxSteps; {
		s := step{selector: rest[0]}
		if rest = rest[1:]; len(rest) > 0 {
			end := min(1+int(rest[0]&maxArgs), len(rest))
			s.args, rest = rest[1:end], rest[end:]
		}
		p.steps = append(p.steps, s)
	}
	return p, nil
}

func (p program) bytes() []byte {
	b := []byte{FormatVersion, p.opcodes}
	for _, s := range p.steps {
		b = append(append(b, s.selector, byte(len(s.args))), s.args...)
	}
	return b
}

// replace returns a copy of p with steps in place of p.steps[i:j].
func (p program) replace(i, j int, steps ...step) program {
	p.steps = slices.Concat(p.steps[:i], steps, p.steps[j:])
	return p
}
