package engine

import (
	"context"
	"time"

	"github.com/tidemark-stream/tidemark/shared/internal/run"
)

// seat is where an Engine keeps a replica between calls. A replica leaves its seat while it is in use,
// so one that meets an error is simply not put back.
type seat struct {
	bucket      string
	reconciling bool
}

func (e *Engine) unseat(ctx context.Context, at seat) *replica {
	e.mu.Lock()
	defer e.mu.Unlock()
	r := e.replicas[at]
	delete(e.replicas, at)
	if r != nil {
		r.bind(ctx)
	}
	return r
}

// reseat keeps a replica. An instance that is sent any bucket keeps no more of them than one may take.
func (e *Engine) reseat(at seat, r *replica) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for !e.cfg.Driven && len(e.replicas) > 0 {
		var oldest *replica
		var its seat
		total := r.state.Memory() + r.cache.Memory()
		for s, other := range e.replicas {
			total += other.state.Memory() + other.cache.Memory()
			if oldest == nil || other.used < oldest.used || other.used == oldest.used && s.bucket < its.bucket {
				oldest, its = other, s
			}
		}
		if total <= e.cfg.Limits.Memory {
			break
		}
		delete(e.replicas, its)
	}
	r.used, e.replicas[at] = e.now(), r
}

// current returns the bucket's replica as of its last epoch. The caller gives it back with release.
func (b bucket) current(ctx context.Context) (*replica, error) {
	if r := b.unseat(ctx, seat{bucket: b.name}); r != nil {
		return r, r.follow(ctx, follower{})
	}
	m, err := b.lastManifest(ctx)
	if err != nil {
		return nil, err
	}
	return b.restore(ctx, m, nil)
}

func (r *replica) release() { r.reseat(seat{bucket: r.name}, r) }

// restore returns the replica of a snapshot and all the epochs after it.
func (b bucket) restore(ctx context.Context, m *manifest, cache *run.Cache) (*replica, error) {
	r, err := b.open(ctx, m, cache)
	if err != nil {
		return nil, err
	}
	return r, r.follow(ctx, follower{})
}

// rebaseEvery is well within the time for which compaction keeps the files of a snapshot that has been replaced.
const rebaseEvery = 30 * time.Second

// lighten moves the replica onto the newest snapshot when its memory is full or its own is getting old.
// If that does not free enough, it writes one itself, so that memory does not depend on compaction keeping up.
func (r *replica) lighten(ctx context.Context) error {
	if !r.full() && (!r.stored || r.now()-r.rebased < rebaseEvery.Microseconds()) {
		return nil
	}
	r.rebased = r.now()
	m, err := r.lastManifest(ctx)
	if err == nil && m.slot > r.base {
		err = r.rebase(ctx, m)
	}
	if err != nil || !r.full() {
		return err
	}
	if m, err = r.snapshot(ctx); err != nil {
		return err
	}
	return r.rebase(ctx, m)
}

func (r *replica) rebase(ctx context.Context, m *manifest) error {
	r.state = nil // so that the two are never in memory together
	fresh, err := r.restore(ctx, m, r.cache)
	if err != nil {
		return err
	}
	fresh.courier, fresh.thorough = r.courier, r.thorough
	*r = *fresh
	return nil
}
