package format

import "strings"

const commentMessage messageType = 0x0d

func (h *header) Comment() (string, error) {
	m := h.find(commentMessage)
	if m == nil {
		return "", nil
	}
	text, _, _ := strings.Cut(string(m.data), "\x00")
	return text, nil
}

func (d *dataset) Comment() (string, error) { return d.now.Load().Comment() }
