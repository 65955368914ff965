package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark-stream/tidemark/shared/internal/store"
	"github.com/tidemark-stream/tidemark/shared/internal/wire"
)

// bundle is the bulk of a log item: sealed parcels, end to end, in the item itself or in one blob.
type bundle struct {
	sizes  []int
	inline []byte
	blob   string
}

func (b *bundle) Fields(c *wire.Codec) {
	wire.Each(c, &b.sizes, func(n *int) { wire.Uint(c, n) })
	wire.Text(c, &b.inline)
	wire.Text(c, &b.blob)
}

// stow makes the bundle of an item that is about to be committed in a slot.
func (j journal) stow(ctx context.Context, slot uint64, parcels ...[]byte) (bundle, error) {
	b := bundle{inline: slices.Concat(parcels...)}
	for _, parcel := range parcels {
		b.sizes = append(b.sizes, len(parcel))
	}
	if len(b.inline) <= j.cfg.Limits.Inline {
		return b, nil
	}
	body := b.inline
	b.inline, b.blob = nil, j.attempt(j.log(), slot)
	return b, j.cfg.Stores.Blobs.Put(ctx, b.blob, body)
}

// fetch returns the parcels in [from, to), with one request at most.
func (e *Engine) fetch(ctx context.Context, b *bundle, from, to int) ([][]byte, error) {
	if to > len(b.sizes) {
		return nil, wire.ErrCorrupt
	}
	offset, length := sum(b.sizes[:from]), sum(b.sizes[from:to])
	body := b.inline[min(max(offset, 0), len(b.inline)):]
	if b.blob != "" && from < to {
		var err error
		if body, err = e.readRange(ctx, b.blob, offset, length); err != nil {
			return nil, err
		}
	}
	r, parcels := wire.NewReader(body), make([][]byte, to-from)
	for i := range parcels {
		parcels[i] = r.Take(uint64(b.sizes[from+i]))
	}
	return parcels, r.Err()
}

// unbundle fills v from a bundle of one parcel, and leaves it as it is if the bundle is empty.
func (e *Engine) unbundle(ctx context.Context, b *bundle, kind wire.Kind, v wire.Packable) error {
	if len(b.sizes) == 0 {
		return nil
	}
	parcels, err := e.fetch(ctx, b, 0, 1)
	if err != nil {
		return err
	}
	return wire.Unmarshal(kind, parcels[0], v)
}

// readRange reads from a blob that something committed refers to.
func (e *Engine) readRange(ctx context.Context, blob string, offset, length int) ([]byte, error) {
	body, err := e.cfg.Stores.Blobs.GetRange(ctx, blob, int64(offset), int64(length))
	if errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("%w, or the state is damaged: %s is gone", errStale, blob)
	}
	return body, err
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}
