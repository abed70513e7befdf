package codec

// CanCheck reports whether Check knows every filter of p.
func (p Pipeline) CanCheck() bool { return p.CanDecode() }

// Check refuses stored bytes that would not decode to a chunk of the given size.
// libhdf5 makes no such check, and its filters can read past a chunk that fails it.
func (p Pipeline) Check(s *Scratch, size int, stored []byte, skipped uint32) error {
	return p.Decode(s, sized(&s.whole, size), stored, skipped)
}
