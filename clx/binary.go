package clx

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/safehandle/safehandle/internal/cl"
)

// A saved program is binaryMagic, the SHA-256 of the rest, a binaryHeader as one
// line of JSON, and the driver's binary. Drivers crash on a damaged binary, so
// none reaches them unchecked.
const binaryMagic = "clx program 1\n"

type binaryHeader struct {
	Driver     string
	Signatures map[string][]Param
}

func (d Device) driverIdentity() string {
	return fmt.Sprintf("%v, %s, driver %s", d, d.Version, d.DriverVersion)
}

// Binary returns the built program, in a form of this package's own, for
// [Context.LoadBinary].
func (p *Program) Binary() (saved []byte, err error) {
	p = orZero(p)
	err = p.borrow(func() error {
		signatures, err := p.allSignatures()
		if err != nil {
			return err
		}
		header, err := json.Marshal(binaryHeader{p.ctx.device.driverIdentity(), signatures})
		if err != nil {
			return err
		}
		binary, err := cl.Binary(p.raw)
		if err != nil {
			return err
		}
		body := slices.Concat(header, []byte("\n"), binary)
		sum := sha256.Sum256(body)
		saved = slices.Concat([]byte(binaryMagic), sum[:], body)
		return nil
	})
	return saved, wrap("save", "program", err)
}

func (p *Program) allSignatures() (_ map[string][]Param, err error) {
	if p.signatures != nil {
		return p.signatures, nil
	}
	kernels, err := cl.CreateKernels(p.raw)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, cl.ReleaseAll(kernels)) }()
	signatures := map[string][]Param{}
	for _, k := range kernels {
		name, params, err := readSignature(k, &p.ctx.device, nil)
		if err != nil {
			return nil, err
		}
		signatures[name] = params
	}
	return signatures, nil
}

// LoadBinary makes a program from what [Program.Binary] returned. It gives
// [ErrInvalid] if that is damaged, or is for another device or driver version;
// build from source then. A binary is machine code: load only one that you trust.
func (c *Context) LoadBinary(saved []byte) (*Program, error) {
	c = orZero(c)
	var header binaryHeader
	o, err := c.own("clx.Program", func() (cl.Object, error) {
		binary, err := header.unpack(saved, c.device)
		if err != nil {
			return cl.Object{}, err
		}
		program, err := cl.CreateProgramFromBinary(c.raw, c.device.id, binary)
		if err != nil {
			return cl.Object{}, err
		}
		return unlessFailed(program, c.withLog(program, cl.Build(program, "")))
	})
	return made(&Program{o, header.Signatures}, "load", "program", err)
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
