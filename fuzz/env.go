package fuzz

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

const (
	faultEnv    = "SAFEHANDLE_FAULT"    // a sweep runs only this target
	sequenceEnv = "SAFEHANDLE_SEQUENCE" // a machine runs only this input, in hex
	shardEnv    = "SAFEHANDLE_SHARD"    // "i/n": a sweep runs only its share
	traceEnv    = "SAFEHANDLE_TRACE"    // print each fault and step before it runs
)

var tracing, _ = strconv.ParseBool(os.Getenv(traceEnv))

// trace writes straight to stderr, which survives a crash or a hang in C.
func trace(format string, args ...any) {
	if tracing {
		fmt.Fprintf(os.Stderr, format+"\n", args...)
	}
}

type shard struct{ index, count int }

func (s shard) has(i int) bool { return i%s.count == s.index-1 }

func currentShard() (shard, error) {
	setting := os.Getenv(shardEnv)
	if setting == "" {
		return shard{1, 1}, nil
	}
	i, n, _ := strings.Cut(setting, "/")
	index, errIndex := strconv.Atoi(i)
	count, errCount := strconv.Atoi(n)
	if errIndex != nil || errCount != nil || index < 1 || index > count {
		return shard{}, fmt.Errorf("fuzz: %s=%q: want i/n with 1 <= i <= n, such as 2/4", shardEnv, setting)
	}
	return shard{index, count}, nil
}

// InShard reports whether this process should do the job with the given index,
// counted from 0. With SAFEHANDLE_SHARD=i/n it does every nth, starting with the
// ith; without, all of them.
func InShard(index int) (bool, error) {
	s, err := currentShard()
	return err == nil && s.has(index), err
}
