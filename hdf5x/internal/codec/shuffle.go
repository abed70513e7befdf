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

// transposeBits reads eight rows of n bytes, and writes eight. Bit j of a byte in
// row i becomes bit i of that byte in row j.
func transposeBits(out []byte, outStride int, in []byte, inStride, n int) {
	transpose(out[:7*outStride+n], outStride, in[:7*inStride+n], inStride, n)
}
