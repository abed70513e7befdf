package codec

// shuffle stores the first byte of every element, then the second, and so on.
// Bytes after the last whole element stay where they are.
func shuffle(out, in []byte, size int) {
	count := len(in) / size
	copy(out[count*size:len(in)], in[count*size:])
	if count > 0 {
		split(out, in, count, size)
	}
}

// unshuffle undoes shuffle.
func unshuffle(out, in []byte, size int) {
	count := len(in) / size
	copy(out[count*size:len(in)], in[count*size:])
	if count > 0 {
		join(out, in, count, size)
	}
}
