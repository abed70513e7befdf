package clx

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/safehandle/safehandle/internal/cl"
)

// A saved program is binaryMagic, the SHA-256 of the rest, a binaryHeader as one
// line of JSON, and the driver's binary. Drivers crash on a damaged binary, so
// none reaches them unchecked.
const binaryMagic = "clx program 1\n"

type binaryHeader struct {
	Driver       string
	declarations        // older programs have no Types
	Warnings     string `json:",omitempty"`
	Options      string `json:",omitempty"` // for the build that follows loading
}

// PoCL applies one option as a kernel runs, and forgets it when it loads a binary.
// The kernel would then give other results.
const (
	flushDenormals         = "-cl-denorms-are-zero"
	flushDenormalsReported = "-fdenormal-fp-math=positive-zero" // how PoCL gives it back
)

func (d Device) driverIdentity() string {
	return fmt.Sprintf("%v, %s, driver %s", d, d.Version, d.DriverVersion)
}

// Binary returns the built program, in a form of this package's own, for
// [Context.LoadBinary].
func (p *Program) Binary() (saved []byte, err error) {
	p = orZero(p)
	err = p.borrow(func() (err error) {
		saved, err = p.ctx.save(p.raw, p)
		return err
	})
	return saved, wrap("save", "program", err)
}

// save returns the saved form of p, whose driver object is raw.
func (c *Context) save(raw cl.Object, p *Program) (_ []byte, err error) {
	declared, err := p.declarationsFor(p.kernelNames()...)
	if err != nil {
		return nil, err
	}
	h := binaryHeader{Driver: c.device.driverIdentity(), declarations: declared, Warnings: p.warnings}
	if h.Signatures == nil { // it was adopted, and this says what the driver lacks
		if h.declarations, err = c.declare(raw); err != nil {
			return nil, err
		}
	}
	for name := range h.Signatures {
		if err := checkKernelName(name, &c.device); err != nil {
			return nil, err
		}
	}
	if h.Warnings == "" {
		if h.Warnings, err = cl.BuildLog(raw, c.device.id); err != nil {
			return nil, err
		}
	}
	options, err := cl.BuildOptions(raw, c.device.id)
	if err != nil {
		return nil, err
	}
	if strings.Contains(options, flushDenormals) || strings.Contains(options, flushDenormalsReported) {
		h.Options = flushDenormals
	}
	header, err := json.Marshal(h)
	if err != nil {
		return nil, err
	}
	binary, err := cl.Binary(raw)
	if err != nil {
		return nil, err
	}
	body := slices.Concat(header, []byte("\n"), binary)
	sum := sha256.Sum256(body)
	return slices.Concat([]byte(binaryMagic), sum[:], body), nil
}

// LoadBinary makes a program from what [Program.Binary] returned. It gives
// [ErrInvalid] if that is damaged, or is for another device or driver version;
// build from source then. A binary is machine code: load only one that you trust.
func (c *Context) LoadBinary(saved []byte) (*Program, error) {
	c = orZero(c)
	return c.ownProgram("load", func(p *Program) (cl.Object, error) { return c.load(p, saved) })
}

func (c *Context) load(p *Program, saved []byte) (cl.Object, error) {
	var header binaryHeader
	binary, err := header.unpack(saved, c.device)
	if err != nil {
		return cl.Object{}, err
	}
	program, err := cl.CreateProgramFromBinary(c.raw, c.device.id, binary)
	if err != nil {
		return cl.Object{}, err
	}
	p.declared, p.warnings = header.declarations, header.Warnings
	return unlessFailed(program, c.withLog(program, cl.Build(program, header.Options)))
}

func (h *binaryHeader) unpack(saved []byte, d Device) (binary []byte, err error) {
	rest, ok := bytes.CutPrefix(saved, []byte(binaryMagic))
	if !ok || len(rest) < sha256.Size {
		return nil, invalid("this is not what Program.Binary returns")
	}
	sum, body := [sha256.Size]byte(rest), rest[sha256.Size:]
	line, binary, _ := bytes.Cut(body, []byte("\n"))
	if sha256.Sum256(body) != sum || len(binary) == 0 || json.Unmarshal(line, h) != nil {
		return nil, invalid("the binary is damaged")
	}
	if h.Driver != d.driverIdentity() {
		return nil, invalid("the binary is for %s, not %s", h.Driver, d.driverIdentity())
	}
	return binary, nil
}
