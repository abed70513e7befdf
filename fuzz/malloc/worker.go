//go:build linux && cgo

package malloc

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/safehandle/safehandle/fuzz"
)

// testEnv names the test whose scenario a worker is to run.
const testEnv = "SAFEHANDLE_MALLOC_TEST"

// A result is what a worker that survives has to say. Each string is an
// error's text, or empty.
type result struct {
	WarmUp string // the run without faults failed, so nothing else was tried
	Err    string // from the scenario
	Wrong  string
	Held   string // from the ledgers
	Blocks []Blocks
}

// started holds the running tests that have started workers.
var started sync.Map

// enter decides what a call from t is for. In the test's own process it
// reports true. In a worker for t it does the work and ends the process. In a
// worker that only passes by on its way to a subtest, it reports false.
func enter(t testing.TB, work func(*record) result) (bool, error) {
	if r := workerRecord(); r != nil {
		if os.Getenv(testEnv) == t.Name() {
			runtime.LockOSThread()
			failedEarlier := t.Failed()
			res := work(r)
			if t.Failed() && !failedEarlier {
				res.Wrong = cmp.Or(res.Wrong, "the test was marked as failed")
			}
			r.finish(res)
		}
		return false, nil
	}
	if _, again := started.LoadOrStore(t, true); again {
		return false, errors.New("a worker stops at a test's first sweep or stale-byte check; give each its own t.Run")
	}
	t.Cleanup(func() { started.Delete(t) })
	return true, nil
}

// attempt runs the scenario once to warm the libraries, then with the fault armed.
func attempt(r *record, scenario func() error, c *config) (res result) {
	startWarmUp()
	if err := scenario(); err != nil {
		return result{WarmUp: text(err)}
	}
	if err := c.verify(nil); err != nil {
		return result{WarmUp: text(err)}
	}
	checkLedgers := fuzz.Watch(c.ledgers...)

	r.arm()
	err := scenario()
	disarm()

	res.Err = text(err)
	if errors.Is(err, ErrWrongResult) {
		res.Wrong = res.Err
	} else {
		res.Wrong = text(c.verify(err))
	}
	res.Held = text(checkLedgers())
	res.Blocks = settledBlocks(c)
	return res
}

// settledBlocks is leakedBlocks, once frees on other threads and from finalizers
// have had time to happen. It waits longest for the blocks that fail a sweep.
func settledBlocks(c *config) []Blocks {
	blocks := leakedBlocks()
	for pause := time.Millisecond; len(blocks) > 0 && pause < 100*time.Millisecond; pause *= 4 {
		if !c.leaky || slices.ContainsFunc(blocks, Blocks.own) {
			runtime.GC()
		} else if pause > time.Millisecond {
			break
		}
		time.Sleep(pause)
		blocks = leakedBlocks()
	}
	return blocks
}

// text returns err's message, never empty and short enough for the record.
func text(err error) string {
	if err == nil {
		return ""
	}
	if err.Error() == "" {
		return fmt.Sprintf("%T with no message", err)
	}
	return fmt.Sprintf("%.16000s", err.Error())
}
