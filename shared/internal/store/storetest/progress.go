package storetest

import (
	"maps"
	"math"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/shared/internal/store"
)

// Progress tests a store.Progress, in scopes that start with the prefix and must be empty.
func Progress(t *testing.T, p store.Progress, prefix string, pass Pass) {
	const long, short = time.Hour, 20 * time.Millisecond
	run := func(name string, test func(scoped)) {
		t.Run(name, func(t *testing.T) { test(scoped{t, p, prefix + name}) })
	}

	run("heads only rise, and keep every digit", func(s scoped) {
		s.acquire(0, "a", long, map[int]uint64{})
		for _, head := range []uint64{9, 10, 1 << 32, 1<<53 + 1, 1 << 53, 15} {
			s.report(0, head, 1, long)
		}
		s.report(70, math.MaxUint64, 1, long)
		s.report(3, 0, 1, long)
		s.acquire(0, "a", long, map[int]uint64{0: 1<<53 + 1, 3: 0, 70: math.MaxUint64})
	})

	run("the watermark only rises, and keeps every digit", func(s scoped) {
		_, err := p.Watermark(s.t.Context(), s.scope)
		wantError(s.t, "no watermark", err, store.ErrNotFound)
		highest := int64(math.MinInt64)
		for _, w := range []int64{math.MinInt64, -10, -11, -9, 0, -1, 1772445900000001, 1772445900000000, 1772445900000002, math.MaxInt64, 5} {
			highest = max(highest, w)
			must(s.t, p.RaiseWatermark(s.t.Context(), s.scope, w))
			if got, err := p.Watermark(s.t.Context(), s.scope); err != nil || got != highest {
				s.t.Fatalf("after %d: got %d, %v; want %d", w, got, err, highest)
			}
		}
	})

	run("a bucket is woken once", func(s scoped) {
		s.report(0, 1, 3, long, 0, 1, 2)
		s.report(0, 2, 3, long)
		s.acquire(1, "a", long, map[int]uint64{0: 2})
		s.release(1, "a", long, false)
		s.report(0, 2, 4, long, 1, 3)
	})

	run("a wake that is not yet due stays pending", func(s scoped) {
		s.report(0, 1, 1, 2*long, 0)
		s.acquire(0, "a", long, map[int]uint64{0: 1})
		s.report(0, 2, 1, long)
		s.acquire(0, "b", long, nil)
		s.release(0, "a", long, false)
		s.report(0, 3, 1, long)
	})

	run("the holder of a lease is told what it missed", func(s scoped) {
		s.acquire(0, "a", long, map[int]uint64{})
		s.report(0, 1, 1, long)
		s.acquire(0, "a", long, map[int]uint64{0: 1})
		s.report(0, 2, 1, long)
		s.release(0, "a", long, true)
		s.report(0, 3, 1, long) // The release left a wake pending.
		s.acquire(0, "b", long, map[int]uint64{0: 3})
		s.release(0, "b", long, false)
	})

	run("a lease has one owner", func(s scoped) {
		s.acquire(0, "a", long, map[int]uint64{})
		s.acquire(1, "b", long, map[int]uint64{})
		s.release(0, "b", long, false)
		s.acquire(0, "b", long, nil)
		s.release(0, "a", long, true) // b's wake falls to a.
		s.acquire(0, "b", long, map[int]uint64{})
	})

	run("leases and pending wakes run out", func(s scoped) {
		s.acquire(0, "a", short, map[int]uint64{})
		s.acquire(1, "a", short, map[int]uint64{})
		s.acquire(1, "a", long, map[int]uint64{})
		pass(short)
		s.report(0, 1, 2, short, 0)
		pass(short)
		s.report(0, 1, 2, long, 0)
		s.acquire(0, "b", long, map[int]uint64{0: 1})
		s.release(0, "a", long, false)
		s.acquire(0, "c", long, nil)
	})
}

// scoped makes calls in one scope, and checks their results.
type scoped struct {
	t     *testing.T
	p     store.Progress
	scope string
}

func (s scoped) report(partition int, head uint64, buckets int, pending time.Duration, want ...int) {
	s.t.Helper()
	wake, err := s.p.Report(s.t.Context(), s.scope, partition, head, buckets, pending)
	must(s.t, err)
	wantSlice(s.t, "buckets to wake", wake, want)
}

// acquire expects a refusal if want is nil.
func (s scoped) acquire(bucket int, owner string, ttl time.Duration, want map[int]uint64) {
	s.t.Helper()
	heads, ok, err := s.p.Acquire(s.t.Context(), s.scope, store.Lease{Bucket: bucket, Owner: owner, TTL: ttl, Patience: time.Hour})
	if err != nil || ok != (want != nil) || !maps.Equal(heads, want) {
		s.t.Fatalf("Acquire = %v, %v, %v; want %v, %v", heads, ok, err, want, want != nil)
	}
}

func (s scoped) release(bucket int, owner string, ttl time.Duration, want bool) {
	s.t.Helper()
	if behind, err := s.p.Release(s.t.Context(), s.scope, store.Lease{Bucket: bucket, Owner: owner, TTL: ttl}); err != nil || behind != want {
		s.t.Fatalf("Release = %v, %v; want %v", behind, err, want)
	}
}
