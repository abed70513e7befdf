package pure

import "testing"

func TestLength(t *testing.T) { Length("text") }
func TestForget(t *testing.T) { Forget() }
