//go:build linux && cgo

package malloc

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/internal/heap"
)

// testEnv names the test whose scenario a worker is to run.
const testEnv = "SAFEHANDLE_MALLOC_TEST"

// A result is what a worker that survives has to say. Each string is an
// error's text, or empty.
type result struct {
	WarmUp  string // the run without faults failed, so nothing else was tried
	Err     string // from the scenario
	Wrong   string
	Held    string // from the ledgers
	Stopped bool   // the scenario called t.Fatal
	Grown   []heap.Site
}

const markedFailed = "the test was marked as failed"

// finish ends the worker.
func finish(res result) {
	data, err := json.Marshal(res)
	if err != nil {
		panic(err) // a result is plain data
	}
	heap.Finish(data)
}

// started holds the running tests that have started workers.
var started sync.Map

// enter decides what a call from t is for. In the test's own process it
// reports true. In a worker for t it does the work, which ends the process. In a
// worker that only passes by on its way to a subtest, it reports false.
func enter(t testing.TB, work func()) (bool, error) {
	if _, isWorker := heap.Worker(); isWorker {
		if os.Getenv(testEnv) == t.Name() {
			runtime.LockOSThread()
			work()
		}
		return false, nil
	}
	if _, again := started.LoadOrStore(t, true); again {
		return false, errors.New("a worker stops at a test's first sweep or stale-byte check; give each its own t.Run")
	}
	t.Cleanup(func() { started.Delete(t) })
	return true, nil
}

// attempt runs the scenario once to warm the libraries, then with the fault
// armed, and ends the worker.
func attempt(t testing.TB, scenario func() error, c *config) {
	failedEarlier := t.Failed()
	heap.WarmUp()
	call(func() error {
		if err := scenario(); err != nil {
			return err
		}
		return c.verify(nil)
	}, func(err error) {
		if err != nil {
			finish(result{WarmUp: text(err)})
		}
	})
	checkLedgers := fuzz.Watch(append(c.watched, fuzz.Ledger(watchHandles))...)
	before := heap.Census()

	heap.Arm()
	call(scenario, func(err error) {
		heap.Disarm()
		res := result{Err: text(err), Stopped: errors.Is(err, errStopped)}
		call(func() error { return c.verify(err) }, func(wrong error) {
			if res.Wrong = text(wrong); t.Failed() && !failedEarlier && !res.Stopped {
				res.Wrong = cmp.Or(res.Wrong, markedFailed)
			}
			res.Held = text(checkLedgers())
			res.Grown = settledGrowth(before, c.leaky)
			finish(res)
		})
	})
}

var errStopped = errors.New("the test was stopped, as by t.Fatal")

// call gives then the error of f, even if f ends its goroutine as t.Fatal does.
// A panic goes on to end the process.
func call(f func() error, then func(error)) {
	defer func() {
		if pc, _, _, _ := runtime.Caller(1); runtime.FuncForPC(pc).Name() == "runtime.Goexit" {
			then(errStopped)
		}
	}()
	then(f())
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
