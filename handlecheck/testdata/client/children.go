package client

import "github.com/safehandle/safehandle/handlecheck/testdata/wrapper"

func wrappedChildren(d *wrapper.Device) {
	q, _ := d.Query()
	inner, _ := q.Inner()
	clone, _ := q.Clone() // want `clone is neither closed`
	either, _ := d.Either(false)
	d.Close()
	q.Step()     // want `use of q after Close of d`
	inner.Step() // want `use of inner after Close of d`
	clone.Step()
	either.Step()
}

func middleOfTheTree(d *wrapper.Device, n *wrapper.Node) {
	q, _ := d.Query()
	inner, _ := q.Inner()
	q.Close()
	inner.Step() // want `use of inner after Close of q`
	d.Ping()

	sibling, _ := n.Query()
	n.Close()
	sibling.Step()
}
