package tidemark_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/shared/tidemark"
	"github.com/tidemark-stream/tidemark/shared/tidemark/tidemarktest"
)

type (
	input   struct{ N int }
	line    struct{ Text string }
	group   = tidemark.Group[string, int, line]
	events  = []tidemark.Event[input]
	summing = tidemark.Process[string, input, int, line]
)

func config(handlers tidemark.Handlers, set ...string) tidemarktest.Config {
	return tidemarktest.Config{Pipeline: "testdata/pipeline.yaml", Handlers: handlers, Set: set}
}

func start(t testing.TB, p summing, set ...string) *tidemarktest.Harness[line] {
	t.Helper()
	return tidemarktest.New[line](t, config(tidemark.Handlers{"h": p}, set...))
}

func event(key string, second, n int) string {
	return fmt.Sprintf(`{"k":%q,"t":%q,"n":%d}`, key, time.Unix(int64(second), 0).UTC().Format(time.RFC3339), n)
}

func say[K, S any](g *tidemark.Group[K, S, line], format string, args ...any) {
	g.Emit(line{fmt.Sprintf(format, args...)})
}

func expect(t *testing.T, rows []line, want ...string) {
	t.Helper()
	if !slices.EqualFunc(rows, want, func(l line, text string) bool { return l.Text == text }) {
		t.Errorf("got %q, want %q", rows, want)
	}
}

func add(g *group, events events) error {
	for _, e := range events {
		g.State += e.Row.N
	}
	return nil
}

func addAndSay(g *group, events events) error {
	err := add(g, events)
	say(g, "%s=%d", g.Key, g.State)
	return err
}

func sayAndRemove(g *group) error {
	say(g, "%s ends at %d", g.Key, g.State)
	g.Remove()
	return nil
}

func TestEventsComeByTimeAndThenByPosition(t *testing.T) {
	h := start(t, summing{OnEvents: func(g *group, events events) error {
		for _, e := range events {
			say(g, "%d", e.Row.N)
		}
		return nil
	}})
	var records, want []string
	for n := range 300 {
		records, want = append(records, event("a", 2-n/150, n)), append(want, fmt.Sprint((n+150)%300))
	}
	h.Send(records...)
	expect(t, h.Emitted(), want...)
}

func TestALateEventFollowsThePolicy(t *testing.T) {
	for policy, want := range map[string][]string{"reconcile": {"5 late=true watermark=20", "20 late=false watermark=20"}, "drop": {"20 late=false watermark=20"}} {
		h := start(t, summing{OnEvents: func(g *group, events events) error {
			for _, e := range events {
				say(g, "%d late=%t watermark=%d", e.Time.Unix(), e.Late, g.Watermark.Unix())
			}
			return nil
		}}, "late.policy="+policy)
		h.Send(event("a", 20, 0))
		h.Emitted()
		h.Send(event("a", 20, 0), event("a", 5, 0))
		expect(t, h.Emitted(), want...)
	}
}

func TestTimeoutsInEventTime(t *testing.T) {
	h := start(t, summing{OnEvents: add, OnTimeout: sayAndRemove}, "process.timeout=10s")
	h.Send(event("a", 0, 1), event("b", 1, 2))
	h.Send(event("a", 9, 4))
	expect(t, h.Emitted())
	h.Send(event("c", 11, 8))
	expect(t, h.Emitted(), "b ends at 2")
	h.Send(event("b", 0, 16)) // its timeout is past, and so comes as soon as the watermark moves
	h.Send(event("c", 12, 32))
	expect(t, h.Emitted(), "b ends at 16")
	h.Advance(2 * time.Minute)
	expect(t, h.Emitted(), "a ends at 5", "c ends at 40")
}

func TestTimeoutsInProcessingTime(t *testing.T) {
	h := start(t, summing{OnEvents: add, OnTimeout: sayAndRemove}, "process.timeout=10s", "process.clock=processing")
	h.Send(event("a", 0, 1))
	h.Advance(9 * time.Second)
	h.Send(event("a", 1000, 2))
	h.Advance(9 * time.Second)
	h.End()
	expect(t, h.Emitted())
	h.Advance(time.Second)
	expect(t, h.Emitted(), "a ends at 3")
}

func TestAHandlerSetsAndClearsItsOwnTimeout(t *testing.T) {
	h := start(t, summing{
		OnEvents: func(g *group, events events) error {
			if g.New {
				g.Timeout = g.Now.Add(time.Minute)
			} else if events[0].Row.N < 0 {
				g.Timeout = time.Time{}
			}
			return nil
		},
		OnTimeout: func(g *group) error {
			g.State++
			g.Timeout = g.Now.Add(time.Minute)
			say(g, "tick %d", g.State)
			return nil
		},
	}, "process.clock=processing")
	h.Send(event("a", 0, 0))
	h.Advance(time.Minute)
	h.Send(event("a", 0, 0))
	h.Advance(time.Minute)
	h.Send(event("a", 0, -1))
	h.Advance(time.Hour)
	expect(t, h.Emitted(), "tick 1", "tick 2")
}

func TestWithoutOnTimeoutATimeoutRemovesTheState(t *testing.T) {
	h := start(t, summing{OnEvents: addAndSay}, "process.timeout=10s")
	h.Send(event("a", 0, 1))
	h.Send(event("b", 10, 2))
	h.Send(event("a", 11, 4))
	expect(t, h.Emitted(), "a=1", "b=2", "a=4")
}

func TestUpdateKeepsOneRowForAKey(t *testing.T) {
	h := start(t, summing{OnEvents: addAndSay}, "output=update")
	h.Send(event("a", 0, 1), event("b", 0, 2))
	h.Send(event("a", 1, 4))
	expect(t, h.Rows(), "a=5", "b=2")
}

func TestAFailingEventTakesNoOtherWithIt(t *testing.T) {
	for reason, fail := range map[string]func(*group) error{
		"handler h: unlucky":          func(*group) error { return errors.New("unlucky") },
		"handler h panicked: unlucky": func(*group) error { panic("unlucky") },
	} {
		h := start(t, summing{OnTimeout: fail, OnEvents: func(g *group, events events) error {
			err := addAndSay(g, events)
			if slices.ContainsFunc(events, func(e tidemark.Event[input]) bool { return e.Row.N == 13 }) {
				return fail(g)
			}
			return err
		}}, "process.timeout=1s")
		h.Send(event("a", 0, 1), event("a", 0, 13), event("a", 0, 2))
		h.End()
		h.Send(event("a", 5, 4))
		expect(t, h.Emitted(), "a=1", "a=3", "a=7")
		letters := h.DeadLetters()
		if len(letters) != 2 || letters[0].Reason != reason || letters[1].Reason != reason || !strings.Contains(letters[0].Data, `"n":13`) {
			t.Errorf("dead letters %q, want the event and the timeout", letters)
		}
	}
}

func TestWhatCannotBeStoredOrEmittedIsADeadLetter(t *testing.T) {
	type row struct{ N uint64 }
	h := tidemarktest.New[row](t, config(tidemark.Handlers{"h": tidemark.Process[string, struct{ N int8 }, float64, row]{
		OnEvents: func(g *tidemark.Group[string, float64, row], events []tidemark.Event[struct{ N int8 }]) error {
			g.State = 1 / math.Abs(float64(events[0].Row.N))
			g.Emit(row{uint64(events[0].Row.N)})
			return nil
		},
	}}))
	for _, n := range []int{0, -1, 300, 1} {
		h.Send(event("a", 0, n))
	}
	letters := h.DeadLetters()
	if !slices.EqualFunc(letters, []string{"store the state", "does not fit BIGINT", "300 does not fit int8"}, func(l tidemarktest.DeadLetter, want string) bool {
		return strings.Contains(l.Reason, want)
	}) || !slices.Equal(h.Rows(), []row{{1}}) {
		t.Errorf("dead letters %q and rows %v", letters, h.Rows())
	}
}

// fatal is a test that notes its failure.
type fatal struct {
	testing.TB
	message string
}

func (f *fatal) Fatal(args ...any) { f.Fatalf("%s", fmt.Sprint(args...)) }
func (f *fatal) Fatalf(format string, args ...any) {
	f.message = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

// expect requires do to fail with a message.
func (f *fatal) expect(want string, do func()) {
	f.Helper()
	done := make(chan struct{})
	f.message = ""
	go func() {
		defer close(done)
		do()
	}()
	if <-done; !strings.Contains(f.message, want) {
		f.Errorf("failed with %q, want %q", f.message, want)
	}
}

func TestErrRetryKeepsTheEvents(t *testing.T) {
	f, down := &fatal{TB: t}, true
	h := start(f, summing{OnEvents: func(g *group, events events) error {
		if down && g.Key == "b" {
			return fmt.Errorf("rates are down: %w", tidemark.ErrRetry)
		}
		return addAndSay(g, events)
	}})
	f.expect("rates are down", func() { h.Send(event("a", 0, 1), event("b", 0, 2), event("c", 0, 4)) })
	down = false
	h.Advance(time.Second)
	expect(t, h.Emitted(), "a=1", "b=2", "c=4")
	if letters := h.DeadLetters(); len(letters) > 0 {
		t.Errorf("dead letters %q", letters)
	}
}

func TestMigration(t *testing.T) {
	type account struct{ Cents int }
	later := func(version uint, migrate func(uint, []byte) (account, error)) tidemarktest.Config {
		return config(tidemark.Handlers{"h": tidemark.Process[string, input, account, line]{
			Version: version, Migrate: migrate,
			OnEvents: func(g *tidemark.Group[string, account, line], events []tidemark.Event[input]) error {
				g.State.Cents += 100 * events[0].Row.N
				say(g, "%d cents", g.State.Cents)
				return nil
			},
		}})
	}
	f := &fatal{TB: t}
	h := start(f, summing{OnEvents: add})
	h.Send(event("a", 0, 1))

	h.Deploy(later(0, nil))
	f.expect("raise Version", func() { h.Send(event("a", 1, 2)) })
	h.Deploy(later(1, nil))
	f.expect("give it a Migrate", func() { h.Advance(time.Second) })
	h.Deploy(later(1, func(uint, []byte) (account, error) { panic("unfinished") }))
	f.expect("unfinished", func() { h.Advance(time.Second) })

	h.Deploy(later(1, func(_ uint, stored []byte) (a account, err error) {
		err = json.Unmarshal(stored, &a.Cents)
		return account{100 * a.Cents}, err
	}))
	h.Advance(time.Second)
	h.Send(event("a", 2, 4))
	expect(t, h.Emitted(), "300 cents", "700 cents")

	h.Deploy(config(tidemark.Handlers{"h": summing{OnEvents: add}}))
	f.expect("deploy the later program", func() { h.Send(event("a", 3, 8)) })
	if letters := h.DeadLetters(); len(letters) > 0 {
		t.Errorf("dead letters %q", letters)
	}
}

func idle[K, E, S, R any]() tidemark.Handlers {
	return tidemark.Handlers{"h": tidemark.Process[K, E, S, R]{OnEvents: func(*tidemark.Group[K, S, R], []tidemark.Event[E]) error { return nil }}}
}

func TestTypesThatDoNotFitAreRefusedBeforeAnyInput(t *testing.T) {
	type stamped struct {
		time.Time
		N int
	}
	for want, handlers := range map[string]tidemark.Handlers{
		"has no OnEvents":                    {"h": summing{}},
		"key, int: int cannot hold STRING":   idle[int, input, int, line](),
		`Nn: there is no column "nn"`:        idle[string, struct{ Nn int }, int, line](),
		"total would not be stored":          idle[string, input, struct{ total int }, line](),
		"would not come back":                idle[string, input, []error, line](),
		"big.Rat would be stored empty":      idle[string, input, map[string]big.Rat, line](),
		"cannot have float64 as a map's key": idle[string, input, map[float64]int, line](),
		"only the embedded time.Time":        idle[string, input, stamped, line](),
		"string is no struct":                idle[string, input, int, string](),
	} {
		f := &fatal{TB: t}
		f.expect(want, func() { tidemarktest.New[line](f, config(handlers)) })
	}
}

func TestTheHarnessRunsAQueryWithNoHandler(t *testing.T) {
	h := tidemarktest.New[line](t, config(nil, "process=",
		"query=SELECT concat(k, '=', sum(n)) AS text FROM events GROUP BY session_window(t, '10 seconds'), k"))
	h.Send(event("a", 0, 1), event("a", 15, 2), event("b", 60, 4))
	expect(t, h.Rows(), "a=1", "a=2")
	h.Send(event("a", 8, 8))
	expect(t, h.Rows(), "a=11")
}
