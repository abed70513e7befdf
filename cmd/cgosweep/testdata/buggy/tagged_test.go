//go:build extra

package buggy

import "testing"

func TestTagged(t *testing.T) {
	t.Run("strings", func(t *testing.T) { Strings() })
	t.Run("callback", func(t *testing.T) { Callback() })
}
