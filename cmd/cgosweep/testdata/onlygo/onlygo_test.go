package onlygo

import "testing"

func TestNothing(t *testing.T) {}
