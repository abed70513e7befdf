package owned

import "testing"

func TestOpenFails(t *testing.T) {
	_, err := open()
	t.Log(err)
	_, _ = open() // want `discarded`
}
