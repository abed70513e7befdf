package fuzz

import "fmt"

// An Option adjusts a check.
type Option interface{ apply(*config) }

type config struct {
	ledgers        []Ledger
	tolerated      []string
	strictReleases bool
}

func configure(opts []Option) *config {
	c := new(config)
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

// A Ledger is an [Option] that asks a native library what it holds, and so
// sees the leaks that never had a handle. It is called before the code under
// test. Its check is called once afterwards, and returns an error unless the
// library is back where it started. No fault is injected in either.
type Ledger func() (check func() error)

func (l Ledger) apply(c *config) { c.ledgers = append(c.ledgers, l) }

// Counter returns a Ledger that requires count to return to its first value.
func Counter(name string, count func() int) Ledger {
	return func() func() error {
		before := count()
		return func() error {
			if after := count(); after != before {
				return fmt.Errorf("%s went from %d to %d", name, before, after)
			}
			return nil
		}
	}
}
