package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
)

// A headline is one bar of the chart: a case against one of its peers.
type headline struct{ label, name, peer string }

// headlines are the common jobs, whether or not we win them.
var headlines = []headline{
	{"Own and close a handle, against SetFinalizer", "handle/Own and Close, kept on the heap", "SetFinalizer"},
	{"Read 80 MiB, deflated, against C", "hdf5x/read 80 MiB float32, deflate", "C"},
	{"Write 80 MiB, deflated, against C", "hdf5x/write 80 MiB float32, deflate", "C"},
	{"Read 80 MiB, uncompressed, against C", "hdf5x/read 80 MiB contiguous", "C"},
	{"Write 80 MiB, uncompressed, against C", "hdf5x/write 80 MiB contiguous", "C"},
	{"Read 200,000 strings, against C", "hdf5x/read 200,000 strings", "C"},
	{"Read 1,000 small datasets, against C", "hdf5x/read 1000 datasets of 100", "C"},
	{"Write 1,000 small datasets, against C", "hdf5x/write 1000 datasets of 100", "C"},
	{"Read an attribute, against C", "hdf5x/read scalar attribute, 8 to a group", "C"},
	{"Set an attribute, against C", "hdf5x/set scalar attribute, 8 to a group", "C"},
	{"Add 100 groups and commit, against C's unsafe flush", "hdf5x/add 100 groups and commit, NoSync", "C"},
	{"Recompress a file, against h5repack", "hdf5x/repack 80 MiB, deflate to shuffle+deflate", "h5repack"},
	{"Send 40 MiB to an OpenCL device, against C", "clx/write 40 MiB", "C"},
	{"Launch a kernel, against C", "clx/launch, the same 4 arguments", "C"},
}

func (r report) speedup(h headline) (float64, bool) {
	for _, res := range r.results {
		for _, c := range res.peers {
			if res.Name == h.name && c.name == h.peer {
				return c.speedup, true
			}
		}
	}
	return 0, false
}

// chart draws a bar for each headline, to the right of a line if we are faster
// and to the left if we are slower. The scale is logarithmic.
func (r report) chart() []byte {
	const width, top, row, level, perDoubling = 860, 64, 28, 540.0, 64
	const faster, slower = "#0072b2", "#d55e00" // which any common colour blindness tells apart
	var bars bytes.Buffer
	text := func(x, y float64, attributes, s string) {
		fmt.Fprintf(&bars, `<text x="%.0f" y="%.0f" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(s))
	}
	text(12, 26, `font-size="17" font-weight="bold"`, "How many times as fast safehandle is")
	text(level-8, top-10, `text-anchor="end" fill="`+slower+`"`, "slower")
	text(level+8, top-10, `fill="`+faster+`"`, "faster")
	y := float64(top)
	for _, h := range headlines {
		speedup, ok := r.speedup(h)
		if !ok {
			continue
		}
		length := perDoubling * min(max(math.Log2(speedup), -2.5), 4)
		colour, left := faster, level
		if length < 0 {
			colour, left = slower, level+length
		}
		text(12, y+18, "", h.label)
		fmt.Fprintf(&bars, `<rect x="%.0f" y="%.0f" width="%.0f" height="18" fill="%s"/>`+"\n", left, y+4, math.Abs(length), colour)
		text(level+max(length, 0)+6, y+18, "", fmt.Sprintf("%.2gx", speedup))
		y += row
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%.0f" font-family="sans-serif" font-size="14">
<rect width="100%%" height="100%%" fill="#fff"/>
%s<path d="M%.0f %dV%.0f" stroke="#111"/>
</svg>
`, width, y+12, &bars, level, top-24, y)
}
