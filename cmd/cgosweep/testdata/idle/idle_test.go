package idle

import "testing"

func TestOne(t *testing.T) { One() }
