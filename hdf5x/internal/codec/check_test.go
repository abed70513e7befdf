package codec

import (
	"encoding/binary"
	"errors"
	"testing"
)

func TestNBitNeedsEveryBitOfACompound(t *testing.T) {
	// Ten of: a 12-bit number, three 5-bit ones, and two bytes that are kept.
	p := Pipeline{filter(NBit, 23, 0, 10, 3, 9, 3, 0, 1, 4, 0, 12, 0, 4, 2, 3, 1, 1, 0, 5, 0, 7, 4, 2)}
	if err := p.Check(new(Scratch), 90, make([]byte, 54), 0); err != nil {
		t.Error(err)
	}
	if err := p.Check(new(Scratch), 90, make([]byte, 52), 0); !errors.Is(err, ErrDamaged) {
		t.Errorf("with too few bytes: %v", err)
	}
	if err := p.Check(new(Scratch), 99, make([]byte, 54), 0); !errors.Is(err, ErrDamaged) {
		t.Errorf("with the parameters of a smaller chunk: %v", err)
	}
}

// FuzzCheck gives the filters of libhdf5 any parameters.
func FuzzCheck(f *testing.F) {
	f.Add(uint8(1), []byte{8, 0, 0, 0, 16, 0, 1, 0, 4, 0, 0, 0, 12, 0}, noise(30))
	f.Add(uint8(2), []byte{2, 0, 0, 0, 16, 0, 0, 0, 4, 0}, make([]byte, 22))
	f.Fuzz(func(t *testing.T, kind uint8, params, stored []byte) {
		stage := filter(Szip + int(kind%3))
		for ; len(params) >= 2; params = params[2:] {
			stage.Params = append(stage.Params, uint32(int16(binary.LittleEndian.Uint16(params))))
		}
		if err := (Pipeline{filter(Shuffle, 4), stage}).Check(new(Scratch), 64, stored, 0); err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatal(err)
		}
	})
}
