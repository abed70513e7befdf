package handle

import "io"

// Made holds the results of a constructor; see [From].
type Made[T any] struct {
	value T
	err   error
}

// From takes the results of a constructor, so that they are checked and adopted
// in one step:
//
//	file, err := handle.From(os.Open(path)).Adopt(handle.CallClose)
func From[T any](v T, err error) Made[T] { return Made[T]{v, err} }

// Adopt returns the constructor's error, if it failed, and releases nothing.
// Otherwise it is [Adopt]. Call it once.
func (m Made[T]) Adopt(release func(T) error, opts ...Option) (*Owned[T], error) {
	if m.err != nil {
		return nil, m.err
	}
	return Adopt(m.value, release, opts...)
}

// CallClose is the release function for a value with a Close method.
func CallClose[T io.Closer](v T) error { return v.Close() }

// CallRelease is the release function for a value with a bare Release method.
func CallRelease[T interface{ Release() }](v T) error {
	v.Release()
	return nil
}
