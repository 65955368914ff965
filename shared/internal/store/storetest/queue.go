package storetest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/shared/internal/store"
)

// Queue tests an empty store.Queue, which hides a received message for the given time.
// It asks more than SQS promises, and no more than the emulators do: that a visible message is received, once.
func Queue(t *testing.T, q store.Queue, visibility time.Duration, pass Pass) {
	ctx := t.Context()
	receive := func(t *testing.T, limit int) (bodies, receipts []string) {
		t.Helper()
		messages, err := q.Receive(ctx, limit)
		must(t, err)
		if len(messages) > limit {
			t.Fatalf("received %d messages, with a limit of %d", len(messages), limit)
		}
		for _, m := range messages {
			bodies, receipts = append(bodies, m.Body), append(receipts, m.Receipt)
		}
		return bodies, receipts
	}
	expect := func(t *testing.T, what string, want ...string) (receipts []string) {
		t.Helper()
		bodies, receipts := receive(t, 100)
		slices.Sort(bodies)
		wantSlice(t, what, bodies, want)
		return receipts
	}

	t.Run("any number of messages, of any size", func(t *testing.T) {
		sent := []string{"twice", "twice", "{\"a\":\"<&>\\u0000 流 😀\"}\n", strings.Repeat("x", store.MaxMessage), strings.Repeat("y", store.MaxMessage)}
		for i := range 20 {
			sent = append(sent, fmt.Sprint(i))
		}
		must(t, q.Send(ctx, sent, 0))
		var got []string
		for _, limit := range []int{0, 1, 13, 100} {
			bodies, receipts := receive(t, limit)
			must(t, q.Delete(ctx, receipts))
			got = append(got, bodies...)
		}
		wantSlice(t, "messages", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(sent)))
	})

	t.Run("what SQS refuses is refused whole", func(t *testing.T) {
		for _, bad := range []string{"", "\x00", "\xff", strings.Repeat("x", store.MaxMessage+1)} {
			wantError(t, fmt.Sprintf("Send(%.5q)", bad), q.Send(ctx, []string{"good", bad}, 0), store.ErrLimit)
		}
		wantError(t, "a long delay", q.Send(ctx, []string{"good"}, store.MaxDelay+time.Second), store.ErrLimit)
		must(t, q.Send(ctx, nil, 0))
		expect(t, "after refusals")
	})

	t.Run("a message waits for its delay, and comes until it is deleted", func(t *testing.T) {
		must(t, q.Send(ctx, []string{"deleted"}, 0))
		deleted := expect(t, "sent", "deleted")
		must(t, q.Delete(ctx, deleted))
		must(t, q.Delete(ctx, deleted))
		must(t, q.Send(ctx, []string{"kept"}, 0))
		must(t, q.Send(ctx, []string{"delayed"}, visibility))
		expect(t, "at once", "kept")
		expect(t, "while hidden")
		pass(visibility)
		must(t, q.Delete(ctx, expect(t, "later", "delayed", "kept")))
	})
}
