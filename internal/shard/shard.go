// Package shard splits a sweep over machines.
package shard

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

const env = "SAFEHANDLE_SHARD"

// A Shard is every nth job, starting with the ith.
type Shard struct{ i, n int }

// Current returns the shard that the environment gives as "i/n", or else the whole.
func Current() (Shard, error) {
	setting := os.Getenv(env)
	if setting == "" {
		return Shard{1, 1}, nil
	}
	s, err := Parse(setting)
	if err != nil {
		return s, fmt.Errorf("%s=%w", env, err)
	}
	return s, nil
}

// Parse reads a shard written as "i/n".
func Parse(setting string) (Shard, error) {
	before, after, _ := strings.Cut(setting, "/")
	i, errI := strconv.Atoi(before)
	n, errN := strconv.Atoi(after)
	if errI != nil || errN != nil || i < 1 || i > n {
		return Shard{}, fmt.Errorf("%q: want i/n with 1 <= i <= n, such as 2/4", setting)
	}
	return Shard{i, n}, nil
}

// Has reports whether s has the job with the given index, counted from 0.
func (s Shard) Has(job int) bool { return job%s.n == s.i-1 }

// Whole reports whether s has every job.
func (s Shard) Whole() bool { return s.n == 1 }
