package memory_test

import (
	"errors"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/shared/internal/store"
	"github.com/tidemark-stream/tidemark/shared/internal/store/memory"
)

var start = time.Unix(1000, 0)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestUsageFollowsWhatIsStored(t *testing.T) {
	s, ctx := memory.New(func() time.Time { return start }), t.Context()
	must(t,
		s.Log.Append(ctx, "log", store.Item{Slot: 1, Body: make([]byte, 1)}),
		s.Log.PutNote(ctx, "note", make([]byte, 999)),
		s.Log.PutNote(ctx, "note", make([]byte, 20)),
		s.Blobs.Put(ctx, "blob", make([]byte, 300)),
		s.Blobs.Put(ctx, "blob", make([]byte, 300)),
		s.Side.Send(ctx, []string{"late"}, 0))
	if got, want := s.Usage(), (memory.Usage{Items: 4, Bytes: 325}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	_, trimming := s.Log.Trim(ctx, "log", 2, 10)
	messages, receiving := s.Side.Receive(ctx, 1)
	must(t, trimming, receiving, s.Blobs.Delete(ctx, []string{"blob", "blob"}), s.Side.Delete(ctx, []string{messages[0].Receipt}))
	if got, want := s.Usage(), (memory.Usage{Items: 1, Bytes: 20}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestNextIsTheEarliestMessage(t *testing.T) {
	q := memory.NewQueue(func() time.Time { return start }, time.Minute)
	if _, ok := q.Next(); ok {
		t.Error("an empty queue has a next message")
	}
	must(t, q.Send(t.Context(), []string{"later"}, 9*time.Second), q.Send(t.Context(), []string{"sooner"}, time.Second))
	if next, _ := q.Next(); next.Sub(start) != time.Second {
		t.Errorf("the next message is due after %v, want 1s", next.Sub(start))
	}
}

func TestRestoreRollsBack(t *testing.T) {
	p, ctx := memory.NewProgress(time.Now), t.Context()
	must(t, p.RaiseWatermark(ctx, "scope", 1))
	snapshot := p.Snapshot()
	for range 2 { // A snapshot can be restored again.
		_, err := p.Report(ctx, "scope", 0, 5, 1, time.Hour)
		must(t, err, p.RaiseWatermark(ctx, "scope", 2))
		p.Restore(snapshot)
		watermark, _ := p.Watermark(ctx, "scope")
		if heads, _, _ := p.Acquire(ctx, "scope", store.Lease{}); watermark != 1 || len(heads) != 0 {
			t.Errorf("got watermark %d and heads %v, want 1 and none", watermark, heads)
		}
	}
	p.Flush()
	if _, err := p.Watermark(ctx, "scope"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("after a flush: got %v", err)
	}
}
