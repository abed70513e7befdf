package fuzz

import "math/rand/v2"

// selectors has each of the user's operations several times, then the engine's.
func (m *compiled[S]) selectors() (all []byte) {
	for len(all) < 16 {
		for _, op := range m.Ops {
			all = append(all, op.code-1)
		}
	}
	engine := []byte{selClose, selFailOnce, selClose, selFailOnce, selCloseElsewhere, selFailOnward, selHeal}
	for range len(all) / 16 {
		all = append(all, engine...)
	}
	return append(all, selForget, selCollect)
}

func (m *compiled[S]) randomProgram(random *rand.Rand, selectors []byte, steps, argBytes int) program {
	p := program{opcodes: m.opcodes}
	for range steps {
		p.steps = append(p.steps, randomStep(random, selectors, argBytes))
	}
	return p
}

// randomStep favours small bytes, so that names and indexes often coincide.
func randomStep(random *rand.Rand, selectors []byte, argBytes int) step {
	s := step{selectors[random.IntN(len(selectors))], make([]byte, argBytes)}
	for i := range s.args {
		s.args[i] = byte(random.Uint32()) & [...]byte{1, 7, 0xff, 0xff}[random.IntN(4)]
	}
	return s
}

// seeds returns short random programs, each of which ends with one selector.
func (m *compiled[S]) seeds() (seeds []program) {
	random := rand.New(rand.NewPCG(1, 1))
	selectors := m.selectors()
	for _, last := range selectors {
		p := m.randomProgram(random, selectors[:len(selectors)-2], 8, 8) // no forget or collect
		// Most machines begin with the operation that makes a root.
		p.steps[0].selector, p.steps[7].selector = selectors[0], last
		seeds = append(seeds, p)
	}
	return seeds
}
