package clx

import (
	"math"
	"math/bits"
)

// product multiplies numbers that are not negative, and reports whether the result fits.
func product(factors ...int) (int, bool) {
	p := 1
	for _, f := range factors {
		high, low := bits.Mul(uint(p), uint(f))
		if f < 0 || high != 0 || low > math.MaxInt {
			return 0, false
		}
		p = int(low)
	}
	return p, true
}

// within reports whether n items from offset lie among the first length.
func within(offset, n, length int) bool {
	return offset >= 0 && n >= 0 && offset <= length && n <= length-offset
}
