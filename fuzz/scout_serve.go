package fuzz

import (
	"encoding/gob"
	"os"
	"runtime"
	"sync"
	"time"
)

// serve is the scout's side. It runs programs until there are no more orders.
func serve(run func(p program, listing bool, observe func(progress))) {
	orders, news := gob.NewDecoder(os.NewFile(3, "orders")), gob.NewEncoder(os.NewFile(4, "news"))
	for news.Encode(progress{Idle: true}) == nil {
		var o order
		if orders.Decode(&o) != nil {
			return
		}
		p := program{opcodes: o.Opcodes}
		for _, s := range o.Steps {
			p.steps = append(p.steps, step{s[0], s[1:]})
		}
		w := &watchdog{order: o, news: news, began: time.Now()}
		w.timer = time.AfterFunc(o.Limit, w.reportLateStep)
		run(p, o.Listing, w.observe)
		w.stop()
	}
}

// A watchdog follows one sequence in a scout, and says when a step is past its
// limit. The test's own process then decides whether the step has hung.
//
// It ignores errors in sending, since serve ends if nobody listens.
type watchdog struct {
	order order
	timer *time.Timer

	mu    sync.Mutex
	news  *gob.Encoder // nil once stopped
	last  progress
	began time.Time // of the current step
}

// observe notes the start of a step.
func (w *watchdog) observe(now progress) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if wasLate := w.last.Hung != ""; wasLate || w.order.Listing {
		_ = w.news.Encode(now)
	}
	w.last, w.began = now, time.Now()
	w.timer.Reset(w.order.Limit)
}

func (w *watchdog) reportLateStep() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.news == nil || time.Since(w.began) < w.order.Limit {
		return // that step has just ended
	}
	stacks := make([]byte, 1<<20)
	w.last.Hung = string(stacks[:runtime.Stack(stacks, true)])
	_ = w.news.Encode(w.last)
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
	w.news = nil
}
