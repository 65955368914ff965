package engine

import (
	"context"
	"slices"

	"github.com/tidemark-stream/tidemark/shared/internal/change"
	"github.com/tidemark-stream/tidemark/shared/internal/store"
)

// One look reads about so many items of each kind of log, and so many bytes of their changes, over all buckets.
const watchedItems, watchedBytes = 96, 2 << 20

// Bookmarks is how far Watch has come in each log.
type Bookmarks map[string]uint64

// Watch writes to a sink the changes that have been committed since the bookmarks, and moves them on. It is for
// people to look at: it reads the outboxes, whatever the pipeline's sinks are, and of too many it takes only the newest.
func (e *Engine) Watch(ctx context.Context, seen Bookmarks, sink change.Sink) error {
	ro, err := e.roster(ctx)
	if err != nil {
		return err
	}
	buckets := e.buckets(ro)
	for _, b := range buckets {
		w := watch{seen, sink, len(buckets)}
		err := afresh(func() error {
			return w.follow(ctx, b.epochs(), func(item store.Item) (int64, *outbox, error) {
				var ep epoch
				err := b.epochs().decode(item, epochKind, &ep)
				return ep.clock, &ep.outbox, err
			})
		})
		if err != nil {
			return err
		}
		err = afresh(func() error {
			return w.follow(ctx, b.corrections(), func(item store.Item) (int64, *outbox, error) {
				var c correction
				err := b.corrections().decode(item, correctionKind, &c)
				return c.clock, &c.outbox, err
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

type watch struct {
	seen    Bookmarks
	sink    change.Sink
	buckets int
}

func (w watch) follow(ctx context.Context, j journal, decode func(store.Item) (clock int64, box *outbox, err error)) error {
	head, err := j.last(ctx)
	if err != nil {
		return err
	}
	unseen := head.Slot - min(w.seen[j.log()], head.Slot)
	items, err := j.tail(ctx, head.Slot, int(min(unseen, uint64(max(watchedItems/w.buckets, 2)))))
	if err != nil {
		return err
	}
	type parcel struct {
		delivery
		index int
	}
	var newest []parcel
	room := watchedBytes / w.buckets
	for _, item := range slices.Backward(items) {
		clock, box, err := decode(item)
		if err != nil {
			return err
		}
		for i, size := range slices.Backward(box.parcels.sizes) {
			if room > 0 && i < len(box.kinds) && box.kinds[i] == changesKind {
				newest, room = append(newest, parcel{delivery{journal: j, slot: item.Slot, clock: clock, outbox: box}, i}), room-size
			}
		}
	}
	for _, p := range slices.Backward(newest) {
		chunk, err := p.open(ctx, p.index)
		if err != nil {
			return err
		}
		if err := j.withBatch(chunk, j.name, p.clock, func(batch *change.Batch) error {
			_, err := w.sink.Write(ctx, batch)
			return err
		}); err != nil {
			return err
		}
	}
	w.seen[j.log()] = head.Slot
	return nil
}
