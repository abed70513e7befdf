package format

// For the fuzzer, which goes on through package hdf5x.
var (
	Survive        = survive
	RandomFiles    = randomFiles
	EveryStructure = everyStructure
	Python         = python
	Seal           = seal
)

type Meter = meter

func (m *Meter) Step() (most uint64) {
	m.step()
	return m.most
}
