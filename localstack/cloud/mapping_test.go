package cloud

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// arrivals is a feed that gives one of its lists at each poll. A record is its own size, in MB.
type arrivals [][]int

func (a *arrivals) Fetch(context.Context) ([]int, bool, error) {
	next := (*a)[0]
	*a = (*a)[1:]
	return next, len(*a) == 0, nil
}

func (*arrivals) Size(record int) int     { return record << 20 }
func (*arrivals) Event(records []int) any { return records }

func TestPump(t *testing.T) {
	for _, c := range []struct {
		name         string
		size, window int
		failures     int
		polls        arrivals
		want         []string
	}{
		{"without a window", 10, 0, 0, arrivals{{1}, nil, {2}}, []string{"0s [1]", "1s [2]"}},
		{"a window gathers", 10, 2, 0, arrivals{{1}, {1}, {1}, {2}}, []string{"2s [1 1 1]", "2s [2]"}},
		{"a full batch does not wait", 2, 9, 0, arrivals{{1, 1, 1}, nil, {2}}, []string{"0s [1 1]", "1s [1 2]"}},
		{"an event holds 6 MB", 10, 9, 0, arrivals{{3, 3, 1, 7}}, []string{"0s [3 3]", "0s [1]", "0s [7]"}},
		{"a retry has another end", 10, 0, 1, arrivals{{1}, {2}}, []string{"0s [1]", "0s [1 2]"}},
		{"the last batch is retried too", 10, 0, 2, arrivals{{1}}, []string{"0s [1]", "0s [1]", "0s [1]"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var got []string
				began := time.Now()
				m := &mapping{failed: func(_ context.Context, err error) bool { return err != nil }}
				m.BatchSize, m.MaximumBatchingWindowInSeconds = c.size, c.window
				m.invoke = func(_ context.Context, event any) error {
					if got = append(got, fmt.Sprint(time.Since(began), event)); len(got) <= c.failures {
						return errors.New("crashed")
					}
					return nil
				}
				pump(t.Context(), m, &c.polls)
				if !slices.Equal(got, c.want) {
					t.Errorf("got %q, want %q", got, c.want)
				}
			})
		})
	}
}

func TestRates(t *testing.T) {
	for expression, want := range map[string]time.Duration{
		"rate(1 minute)": time.Minute, "rate(5 hours)": 5 * time.Hour, "rate(2 days)": 48 * time.Hour, "rate(9 seconds)": 0, "cron(* * * * ? *)": 0,
	} {
		if got, err := parseRate(expression); got != want || (err != nil) != (want == 0) {
			t.Errorf("%s: got %v, %v; want %v", expression, got, err, want)
		}
	}
}
