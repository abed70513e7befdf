package ids

import "testing"

func TestSpaces(t *testing.T) { Spaces() }
func TestClosed(t *testing.T) { Closed() }
