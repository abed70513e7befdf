package memlimit

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestTightestEnclosingLimitCounts(t *testing.T) {
	for name, c := range map[string]struct {
		groups string
		files  map[string]string
		want   int64
	}{
		"no limit":    {"0::/a\n", map[string]string{"a/memory.max": "max\n"}, math.MaxInt64},
		"a container": {"0::/\n", map[string]string{"memory.max": "100\n"}, 100},
		"nested": {"0::/a/b/c\n", map[string]string{
			"a/memory.max": "300\n", "a/b/memory.max": "200\n", "a/b/c/memory.max": "max\n", "a/other/memory.max": "1\n",
		}, 200},
		"version 1": {"5:cpu:/x\n4:memory:/a/b\n0::/\n", map[string]string{
			"memory/a/memory.limit_in_bytes": "400\n", "memory/a/b/memory.limit_in_bytes": "9223372036854771712\n",
			"memory/x/memory.limit_in_bytes": "1\n",
		}, 400},
		"the host's path": {"4:memory:/docker/abc\n", map[string]string{"memory/memory.limit_in_bytes": "500\n"}, 500},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.groups)}}
		for file, text := range c.files {
			root["sys/fs/cgroup/"+file] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := cgroupLimit(root); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
	if got := Bytes(); got < 1<<20 || got == math.MaxInt64 {
		t.Errorf("this machine has %d bytes", got)
	}
}
