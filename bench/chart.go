package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"
)

// The chart's layout, in pixels.
const (
	chartWidth = 900
	plotLeft   = 340
	plotRight  = chartWidth - 30
	plotTop    = 78
	rowHeight  = 18
)

// colours can be told apart with any common kind of colour blindness.
var colours = map[language]string{langGo: "#0072b2", langC: "#d55e00", langPython: "#009e73"}

// chart draws a row for each case, with a dot for each peer on a logarithmic
// axis of speed-ups.
func (r report) chart() []byte {
	low, high := -1.0, 2.0 // the axis's ends, as powers of two
	for _, res := range r.results {
		for _, c := range res.peers {
			low = min(low, math.Floor(math.Log2(c.speedup)))
			high = max(high, math.Ceil(math.Log2(c.speedup)))
		}
	}
	x := func(speedup float64) float64 {
		return plotLeft + (math.Log2(speedup)-low)/(high-low)*(plotRight-plotLeft)
	}

	var bands, marks canvas
	y := float64(plotTop)
	for name, results := range sections(r.results) {
		y += rowHeight
		marks.text(12, y, `font-weight="bold"`, name)
		for i, res := range results {
			y += rowHeight
			if i%2 == 0 {
				fmt.Fprintf(&bands, `<rect y="%g" width="%d" height="%d" fill="#f3f4f6"/>`+"\n", y-rowHeight/2, chartWidth, rowHeight)
			}
			marks.text(24, y, "", res.title())
			marks.row(res.peers, x, y)
		}
	}
	bottom := y + rowHeight

	var svg canvas
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%g" font-family="sans-serif" font-size="12">`+"\n", chartWidth, bottom+24)
	fmt.Fprintf(&svg, `<rect width="%d" height="%g" fill="#fff"/>`+"\n", chartWidth, bottom+24)
	svg.Write(bands.Bytes())
	svg.legend()
	for power := low; power <= high; power++ {
		speedup := math.Exp2(power)
		colour, label := "#d1d5db", fmt.Sprintf("%gx", speedup)
		if power == 0 {
			colour = "#111"
		} else if power < 0 {
			label = fmt.Sprintf("1/%g", 1/speedup)
		}
		svg.line(x(speedup), plotTop+6, bottom, colour, 1)
		svg.text(x(speedup), plotTop-4, `text-anchor="middle"`, label)
		svg.text(x(speedup), bottom+10, `text-anchor="middle"`, label)
	}
	svg.Write(marks.Bytes())
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}

type canvas struct{ bytes.Buffer }

// row draws each peer's target and dot, and its name where there is room.
func (c *canvas) row(peers []comparison, x func(speedup float64) float64, y float64) {
	taken := [][2]float64{{0, plotLeft - 30}, {chartWidth, math.Inf(1)}}
	for _, p := range peers {
		if p.target > 0 {
			c.line(x(p.target), y-7, y+7, colours[p.language], 2)
			taken = append(taken, [2]float64{x(p.target), x(p.target)})
		}
		taken = append(taken, [2]float64{x(p.speedup) - 5, x(p.speedup) + 5})
	}
	for _, p := range peers {
		c.dot(x(p.speedup), y, colours[p.language], p.missed())
		if p.name == string(p.language) {
			continue // the legend names it
		}
		width := 5.5 * float64(len(p.name))
		for _, side := range []struct {
			anchor         string
			anchorAt, left float64
		}{{"start", x(p.speedup) + 8, x(p.speedup) + 8}, {"end", x(p.speedup) - 8, x(p.speedup) - 8 - width}} {
			left := side.left
			if !slices.ContainsFunc(taken, func(t [2]float64) bool { return left < t[1] && t[0] < left+width }) {
				c.text(side.anchorAt, y, `font-size="10" fill="#555" text-anchor="`+side.anchor+`"`, p.name)
				taken = append(taken, [2]float64{left, left + width})
				break
			}
		}
	}
}

func (c *canvas) legend() {
	c.text(12, 20, `font-size="15" font-weight="bold"`, "Speed-up over each peer (right of 1x, safehandle is faster)")
	x := 18.0
	for _, l := range []language{langGo, langC, langPython} {
		c.dot(x, 46, colours[l], false)
		c.text(x+10, 46, "", string(l)+" peer")
		x += 110
	}
	c.line(x, 39, 53, "#555", 2)
	c.text(x+10, 46, "", "target")
	c.dot(x+80, 46, "#555", true)
	c.text(x+90, 46, "", "target missed")
}

// text writes s centred vertically on y.
func (c *canvas) text(x, y float64, attributes, s string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" %s>%s</text>`+"\n", x, y+4, attributes, html.EscapeString(s))
}

// line draws a vertical line.
func (c *canvas) line(x, top, bottom float64, colour string, width int) {
	fmt.Fprintf(c, `<path d="M%.1f %.1fV%.1f" stroke="%s" stroke-width="%d"/>`+"\n", x, top, bottom, colour, width)
}

func (c *canvas) dot(x, y float64, colour string, hollow bool) {
	fill := colour
	if hollow {
		fill = "#fff"
	}
	fmt.Fprintf(c, `<circle cx="%.1f" cy="%.1f" r="4" fill="%s" stroke="%s" stroke-width="2"/>`+"\n", x, y, fill, colour)
}
