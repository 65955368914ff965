package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/tidemark-stream/tidemark/shared/internal/store"
	"github.com/tidemark-stream/tidemark/shared/internal/wire"
)

// The kinds of stored object. Package run has 'B' and 'I'.
const (
	decisionKind   wire.Kind = 'D'
	segmentKind    wire.Kind = 'S'
	partKind       wire.Kind = 'P'
	epochKind      wire.Kind = 'E'
	writtenKind    wire.Kind = 'W'
	correctionKind wire.Kind = 'C'
	manifestKind   wire.Kind = 'M'
	locationsKind  wire.Kind = 'L'
	changesKind    wire.Kind = 'U'
	deadKind       wire.Kind = 'X'
	routedKind     wire.Kind = 'R'
	noticeKind     wire.Kind = 'N'
	receiptKind    wire.Kind = 'A'
	noteKind       wire.Kind = 'T'
)

// errStale reports that another instance has moved on: a slot was taken, or what was to be read has been compacted.
// Whatever was derived from the old view must be thrown away.
var errStale = errors.New("overtaken by another instance")

// afresh calls do again for as long as it is only overtaken, within reason.
func afresh(do func() error) error {
	const tries = 8
	for try := 1; ; try++ {
		if err := do(); !errors.Is(err, errStale) || try == tries {
			return err
		}
	}
}

// journal is one log, with the blobs that its items refer to.
type journal struct {
	*Engine
	name string // within the scope
}

func (j journal) log() string { return j.scope + "/" + j.name }

// commit is the conditional write by which all state changes.
func (j journal) commit(ctx context.Context, slot uint64, body []byte) error {
	err := j.cfg.Stores.Log.Append(ctx, j.log(), store.Item{Slot: slot, Body: body})
	if errors.Is(err, store.ErrTaken) {
		return fmt.Errorf("%w: slot %d of %s is taken", errStale, slot, j.log())
	} else if err != nil {
		return err
	}
	return j.vouch(ctx, slot)
}

// vouch checks that what has been read or written from a slot on was the log's own. A trimmed slot is
// empty again, so a stale writer can fill it, but the floor is raised before anything is trimmed.
func (j journal) vouch(ctx context.Context, slot uint64) error {
	floor, err := j.cfg.Stores.Log.Floor(ctx, j.log())
	if err == nil && slot < floor {
		return fmt.Errorf("%w: slot %d of %s has been compacted", errStale, slot, j.log())
	}
	return err
}

// last returns the head, or an item in slot 0 if there is none. The head is never trimmed, so it needs no vouching.
func (j journal) last(ctx context.Context) (store.Item, error) {
	item, err := j.cfg.Stores.Log.Last(ctx, j.log())
	if errors.Is(err, store.ErrNotFound) {
		return store.Item{}, nil
	}
	return item, err
}

// read returns up to limit consecutive items from a slot on.
func (j journal) read(ctx context.Context, from uint64, limit int) ([]store.Item, error) {
	items, err := j.cfg.Stores.Log.Read(ctx, j.log(), from, limit)
	for i, item := range items {
		if want := from + uint64(i); item.Slot != want {
			return nil, j.missing(want)
		}
	}
	return items, err
}

// after returns up to limit items that follow a known one, once it has found that one unchanged.
func (j journal) after(ctx context.Context, known store.Item, limit int) ([]store.Item, error) {
	if known.Slot == 0 {
		return j.read(ctx, 1, limit)
	}
	items, err := j.read(ctx, known.Slot, limit+1)
	if err != nil {
		return nil, err
	}
	if len(items) == 0 || !bytes.Equal(items[0].Body, known.Body) {
		return nil, j.missing(known.Slot)
	}
	return items[1:], nil
}

func (j journal) missing(slot uint64) error {
	return fmt.Errorf("%w, or the state is damaged: slot %d of %s is gone", errStale, slot, j.log())
}

// decode fills v from an item of the log, and leaves it as it is for the item in slot 0.
func (j journal) decode(item store.Item, kind wire.Kind, v wire.Packable) error {
	if item.Slot == 0 {
		return nil
	}
	if err := wire.Unmarshal(kind, item.Body, v); err != nil {
		return fmt.Errorf("slot %d of %s: %w", item.Slot, j.log(), err)
	}
	return nil
}

// readNote fills v from a note, and leaves it as it is if there is none.
func readNote(ctx context.Context, log store.Log, name string, kind wire.Kind, v wire.Packable) error {
	body, err := log.Note(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if err := wire.Unmarshal(kind, body, v); err != nil {
		return fmt.Errorf("note %s: %w", name, err)
	}
	return nil
}
