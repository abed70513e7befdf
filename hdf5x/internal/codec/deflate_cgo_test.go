//go:build cgo

package codec

import "testing"

func TestNoisyDataDeflatesWithinTwoPercentOfZlib(t *testing.T) {
	type sample struct {
		Name   string
		Data   []byte
		ByZlib []int // at each level
	}
	for _, s := range python[sample](t, "-c", `
import base64, json, zlib, numpy as np
random, x = np.random.default_rng(1), np.arange(1 << 16)
for name, values in dict(
    wave=(np.sin(x / 99) + random.normal(0, .01, x.size)).astype("f4"),
    counts=random.poisson(20, x.size).astype("u2"),
    image=(2000 + 500 * np.sin(x / 300) + random.normal(0, 30, x.size)).astype("u2"),
    walk=np.cumsum(random.normal(0, 1, x.size // 2)),
).items():
    for how, data in ("plain", values.tobytes()), ("shuffled", values.view("u1").reshape(values.size, -1).T.tobytes()):
        sizes = [len(zlib.compress(data, level)) for level in range(10)]
        print(json.dumps(dict(Name=name + ", " + how, Data=base64.b64encode(data).decode(), ByZlib=sizes)))`) {
		for level, theirs := range s.ByZlib {
			ours, err := Pipeline{filter(Deflate, uint32(level))}.Encode(new(Scratch), s.Data)
			if err != nil || 100*len(ours) > 102*theirs {
				t.Errorf("%s, level %d: %d bytes, against zlib's %d; %v", s.Name, level, len(ours), theirs, err)
			}
		}
	}
}
