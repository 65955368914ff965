package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-stream/tidemark/shared/internal/store"
	"github.com/tidemark-stream/tidemark/shared/internal/wire"
)

// receipt is a note of how far the delivery of a log's head has got. Losing it only means sending some things twice.
type receipt struct {
	slot     uint64
	complete bool
	errands  []errand
}

// errand is the part of a delivery that goes to one place.
type errand struct {
	to   string // a sink's name, sideQueue or deadLetters
	done int    // the parcels before this one have been delivered

	failure   string // of the last try, if it failed
	throttled bool
	since     int64 // when it began to fail
}

// The places beside the sinks. No sink's name has a space.
const (
	sideQueue   = "side queue"
	deadLetters = "dead letters"
)

func (r *receipt) Fields(c *wire.Codec) {
	wire.Uint(c, &r.slot)
	wire.Bool(c, &r.complete)
	wire.Each(c, &r.errands, func(e *errand) {
		wire.Text(c, &e.to, &e.failure)
		wire.Uint(c, &e.done)
		wire.Bool(c, &e.throttled)
		wire.Int(c, &e.since)
	})
}

func (j journal) receiptNote() string { return j.log() + "/receipt" }

func (j journal) receipt(ctx context.Context) (r receipt, err error) {
	err = readNote(ctx, j.cfg.Stores.Log, j.receiptNote(), receiptKind, &r)
	return r, err
}

// deliveryError is a failure that leaves the state as sound as it was.
type deliveryError struct{ error }

func (e *deliveryError) Unwrap() error { return e.error }

// courier delivers the outboxes of one log, and remembers how far it has got.
type courier struct {
	receipt
	own     bool // this instance has just committed the slot, so no other has begun to deliver it
	unsaved bool
}

func (c *courier) expect(slot uint64) {
	c.receipt, c.own, c.unsaved = receipt{slot: slot}, true, false
}

// deliver sends what is left of an outbox. A place that fails does not hold up the others.
func (c *courier) deliver(ctx context.Context, d delivery, until time.Time, out *Outcome) (done bool, err error) {
	if len(d.kinds) == 0 || c.slot == d.slot && c.complete {
		return true, nil
	}
	if !c.own || c.slot != d.slot {
		if c.receipt, err = d.receipt(ctx); err != nil {
			return false, &deliveryError{err}
		}
		if c.slot > d.slot || c.slot == d.slot && c.complete { // the next slot is only committed after this one's delivery
			return true, nil
		} else if c.slot < d.slot {
			c.receipt = receipt{slot: d.slot}
		}
	}
	c.own, c.unsaved = false, true
	defer func() { d.fresh = nil }()
	failures := map[string]error{}
	var all error
	for i, sent := 0, false; i < len(d.kinds); i++ {
		places := slices.DeleteFunc(d.places(i), func(to string) bool { return c.errand(to).done > i || failures[to] != nil })
		if len(places) == 0 {
			continue
		}
		if sent && d.past(until) {
			return false, c.interrupt(ctx, d, all)
		}
		results, err := d.send(ctx, i, places, out)
		if err != nil {
			return false, c.interrupt(ctx, d, errors.Join(all, err))
		}
		for k, to := range places {
			c.errand(to).record(i, results[k], d.now())
			if results[k] != nil {
				failures[to], all = results[k], errors.Join(all, fmt.Errorf("deliver to %s: %w", to, results[k]))
			}
		}
		sent = true
	}
	if all != nil {
		return false, c.interrupt(ctx, d, all)
	}
	c.complete, c.errands = true, nil
	return true, nil
}

func (c *courier) errand(to string) *errand {
	i := slices.IndexFunc(c.errands, func(e errand) bool { return e.to == to })
	if i < 0 {
		i, c.errands = len(c.errands), append(c.errands, errand{to: to})
	}
	return &c.errands[i]
}

func (e *errand) record(parcel int, err error, now int64) {
	if err == nil {
		*e = errand{to: e.to, done: parcel + 1}
		return
	}
	if e.failure == "" {
		e.since = now
	}
	e.failure, e.throttled = abridge(err.Error()), errors.Is(err, store.ErrThrottled)
}

// interrupt leaves a receipt for whoever goes on, and for status, even if a sink has used up the time.
func (c *courier) interrupt(ctx context.Context, d delivery, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if err := c.save(ctx, d.journal); cause == nil {
		return err
	}
	if errors.Is(cause, errStale) {
		return cause
	}
	return &deliveryError{cause}
}

// save writes the receipt. That can wait while more commits follow, since each proves the delivery of the last.
func (c *courier) save(ctx context.Context, j journal) error {
	if !c.unsaved {
		return nil
	}
	if err := j.cfg.Stores.Log.PutNote(ctx, j.receiptNote(), wire.Marshal(receiptKind, &c.receipt)); err != nil {
		return &deliveryError{err}
	}
	c.unsaved = false
	return nil
}

// abridge bounds a message that is to be stored.
func abridge(message string) string {
	const most = 2000
	if runes := []rune(message); len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return message
}
