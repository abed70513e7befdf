package clx

import (
	"strconv"
	"strings"
)

// quirks are the faults of particular drivers that need code of their own.
//
// Others are avoided on every driver, by relying only on what the specification
// promises. Package sched lists those about waiting; cl.Link, rectCopy, madeUp
// and guardSignals describe theirs.
type quirks struct {
	namesFiles     bool // it makes a file named after each kernel; see maxFileName
	sharesVariants bool // it can abort if one kernel runs over different ranges at once; see overlap
	namesImages    bool // it knows images and samplers by their types' names; with a typedef it aborts, or reads junk
	ignoresLayers  bool // it takes a copy between two layers of an array for an overlap; see copyThroughBuffer
	mixesVersions  bool // it cannot link its own units unless all or none have signed arithmetic; see Compile
	cachesBlindly  bool // its own cache does not notice a change to an included file; see translate
	prefersFiles   bool // it takes a file in the working directory over a supplied header; see asHeader
	keepsArguments bool // a kernel keeps the memory of its last arguments alive; see launchCopy
}

func (d *Device) quirks() quirks {
	first, _, _ := strings.Cut(d.DriverVersion, ".")
	major, _ := strconv.Atoi(first)
	pocl := d.Platform.Name == "Portable Computing Language"
	rusticl := d.Platform.Name == "rusticl"
	return quirks{
		namesImages:    pocl,
		mixesVersions:  rusticl,
		cachesBlindly:  rusticl,
		keepsArguments: rusticl,
		prefersFiles:   rusticl || d.Platform.Name == "Oclgrind",
		ignoresLayers:  d.Platform.Name == "Intel(R) OpenCL",
		namesFiles:     pocl,
		sharesVariants: pocl && d.Kind == CPU && major < 6,
	}
}
