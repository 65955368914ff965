package engine

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tidemark-stream/tidemark/shared/internal/change"
	"github.com/tidemark-stream/tidemark/shared/internal/wire"
)

// delivery is the outbox of one slot of a log.
type delivery struct {
	journal
	slot  uint64
	clock int64
	*outbox
}

// places returns where the i-th parcel goes.
func (d delivery) places(i int) []string {
	switch d.kinds[i] {
	case changesKind:
		return d.sinkNames()
	case deadKind:
		return []string{deadLetters}
	default:
		return []string{sideQueue}
	}
}

func (e *Engine) sinkNames() []string {
	names := make([]string, len(e.cfg.Sinks))
	for i, sink := range e.cfg.Sinks {
		names[i] = sink.Name
	}
	return names
}

func (d delivery) open(ctx context.Context, i int) ([]byte, error) {
	if d.fresh != nil {
		return d.fresh[i], nil
	}
	parcels, err := d.fetch(ctx, &d.parcels, i, i+1)
	if err != nil {
		return nil, err
	}
	return wire.Open(d.kinds[i], parcels[0])
}

// send delivers the i-th parcel, and returns what each of the places made of it.
func (d delivery) send(ctx context.Context, i int, places []string, out *Outcome) ([]error, error) {
	parcel, err := d.open(ctx, i)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%s-%d-%d", d.name, d.slot, i)
	switch d.kinds[i] {
	case changesKind:
		return d.writeSinks(ctx, parcel, name, d.clock, places, out)
	case deadKind:
		err = d.cfg.Stores.Blobs.Put(ctx, d.deadBlob(d.name, d.slot), wire.Seal(nil, deadKind, parcel))
	case routedKind:
		err = d.sendRouted(ctx, parcel, name)
	default:
		err = d.cfg.Stores.Side.Send(ctx, []string{string(parcel)}, 0)
	}
	return []error{err}, nil
}

// writeSinks gives a chunk to the named sinks, and returns the error of each. What one refuses becomes dead letters.
func (e *Engine) writeSinks(ctx context.Context, chunk []byte, name string, clock int64, sinks []string, out *Outcome) ([]error, error) {
	results := make([]error, len(sinks))
	var refused atomic.Uint64
	err := e.withBatch(chunk, name, clock, func(batch *change.Batch) error {
		return e.each(ctx, len(sinks), func(ctx context.Context, i int) error {
			sink := e.cfg.Sinks[slices.IndexFunc(e.cfg.Sinks, func(s Sink) bool { return s.Name == sinks[i] })]
			refusals, err := sink.Write(ctx, batch)
			if err == nil && len(refusals) > 0 {
				if err = e.buryRefused(ctx, sink.Name, batch, refusals); err == nil {
					refused.Add(uint64(len(refusals)))
				}
			}
			results[i] = err
			return nil
		})
	})
	out.Counts.Dead += refused.Load()
	return results, err
}
