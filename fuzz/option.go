package fuzz

import (
	"math"
	"time"
)

// An Option adjusts a check.
type Option interface{ apply(*config) }

type config struct {
	ledgers        []Ledger
	tolerated      []string
	strictReleases bool
	allowCascade   bool
	inProcess      bool
	stepTimeout    time.Duration
}

func configure(opts []Option) *config {
	c := &config{stepTimeout: 10 * time.Second} // what go test -fuzz allows an input
	for _, o := range opts {
		o.apply(c)
	}
	return c
}

type optionFunc func(*config)

func (f optionFunc) apply(c *config) { f(c) }

// Tolerate lets the code under test succeed although a point with one of these
// names failed, as it should where it retries or has a fallback.
func Tolerate(names ...string) Option {
	return optionFunc(func(c *config) { c.tolerated = append(c.tolerated, names...) })
}

// StrictReleases requires the failure of a release to reach the caller, like
// that of any other call. Use it where a close can lose data. Without it a
// plain "defer h.Close()" is accepted.
func StrictReleases() Option {
	return optionFunc(func(c *config) { c.strictReleases = true })
}

// AllowCascade excuses a child that is left for its parent to close. It is for
// code that frees everything by closing the parent. Without it, a handle has
// leaked unless its own Close or Detach was called, before or after that of its
// parent.
func AllowCascade() Option {
	return optionFunc(func(c *config) { c.allowCascade = true })
}

// StepTimeout sets how long one step of a [Machine] may take before it counts as
// a hang. The default is ten seconds, and zero means no limit.
//
// On Linux a busy machine causes no false hang. A step that is past its limit has
// hung only once it sleeps, has computed for that long again, or is a minute late.
func StepTimeout(d time.Duration) Option {
	if d <= 0 {
		d = math.MaxInt64
	}
	return optionFunc(func(c *config) { c.stepTimeout = d })
}

// InProcess stops a [Machine] from trying each sequence in a second process. That
// halves the work, and suits a test whose set-up cannot be done twice. A crash in
// C then ends the test binary, and nothing notices a hang.
func InProcess() Option {
	return optionFunc(func(c *config) { c.inProcess = true })
}
