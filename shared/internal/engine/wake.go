package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tidemark-stream/tidemark/shared/internal/pipeline"
	"github.com/tidemark-stream/tidemark/shared/internal/run"
	"github.com/tidemark-stream/tidemark/shared/internal/store"
)

// Wake is a reason to run Aggregate.
type Wake struct {
	// Bucket is the bucket to work on, or AllBuckets.
	Bucket int `json:"bucket"`
	// Thorough reads every partition's log, whatever Redis says. Schedules set it.
	Thorough bool `json:"thorough,omitempty"`
	// Now commits without waiting for the trigger's interval.
	Now bool `json:"-"`
	// End says that the input is over: close every window. It implies Thorough and Now.
	End bool `json:"-"`
}

// AllBuckets makes Aggregate take one bucket after another.
const AllBuckets = -1

// ParseWake reads a message of the wake queue.
func ParseWake(body string) (Wake, error) {
	var wake Wake
	if err := json.Unmarshal([]byte(body), &wake); err != nil {
		return Wake{}, err
	}
	if wake.Bucket < AllBuckets || wake.Bucket >= run.Groups {
		return Wake{}, fmt.Errorf("there is no bucket %d", wake.Bucket)
	}
	return wake, nil
}

const (
	// wakePatience is how long a wake may be overdue before it counts as lost.
	wakePatience = 10 * time.Second
	// skewAllowance keeps a wake from coming just before its trigger by another machine's clock.
	skewAllowance = 100 * time.Millisecond
)

// wakeDelay is how long a wake for new data should wait.
func (e *Engine) wakeDelay() time.Duration {
	trigger := e.cfg.Plan.Pipeline.Trigger
	if trigger.Kind != pipeline.Interval {
		return e.cfg.Gather
	}
	elapsed := time.Duration(e.now()%max(trigger.Every.Microseconds(), 1)) * time.Microsecond
	return min(trigger.Every-elapsed+skewAllowance, store.MaxDelay)
}

// pendingFor is how long a wake with this delay keeps others from being sent.
func (e *Engine) pendingFor(delay time.Duration) time.Duration {
	if e.cfg.Driven {
		return time.Millisecond
	}
	return delay + wakePatience
}

// announce reports a partition's head, and wakes the buckets that need it.
func (e *Engine) announce(ctx context.Context, ro *roster, partition int, head uint64) {
	delay, count := e.wakeDelay(), ro.eras[len(ro.eras)-1]
	if progress := e.cfg.Stores.Progress; progress != nil {
		buckets, err := progress.Report(ctx, e.scope, partition, head, count, e.pendingFor(delay))
		if err == nil {
			e.send(ctx, delay, false, buckets...)
			return
		}
		e.cfg.Logger.WarnContext(ctx, "going on without Redis", "error", err)
	}
	// Without Redis, an instance knows only of its own wakes.
	now := e.cfg.Now()
	e.mu.Lock()
	covered := now.Before(e.wokeUntil)
	e.mu.Unlock()
	if !covered && e.send(ctx, delay, true, span(0, count)...) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.wokeUntil = now.Add(delay)
	}
}

// send sends wakes, and reports whether it could. The schedule makes up for one that is lost, so that is no error.
func (e *Engine) send(ctx context.Context, delay time.Duration, thorough bool, buckets ...int) bool {
	if e.cfg.Driven || len(buckets) == 0 {
		return true
	}
	bodies := make([]string, len(buckets))
	for i, b := range buckets {
		bodies[i] = fmt.Sprintf(`{"bucket":%d,"thorough":%t}`, b, thorough)
	}
	err := e.cfg.Stores.Wakes.Send(ctx, bodies, delay)
	if err != nil {
		e.cfg.Logger.WarnContext(ctx, "a wake was not sent, so results may wait for the schedule", "error", err)
	}
	return err == nil
}

// span returns the numbers in [from, to).
func span(from, to int) (numbers []int) {
	for n := from; n < to; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}
