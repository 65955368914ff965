package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tidemark-stream/tidemark/shared/internal/operator"
	"github.com/tidemark-stream/tidemark/shared/internal/record"
	"github.com/tidemark-stream/tidemark/shared/internal/watermark"
)

// Ingested says what one call of Ingest added.
type Ingested struct {
	Events, Skipped, Dead int
	Repeats               int    // records at or before the cursor
	Reason                string // of the first dead letter
	// Seen says for each column of the source's Read whether a record had it.
	Seen []bool
	// SeenFields says the same of the fields of structs, by path.
	SeenFields map[string]bool
}

// Add counts in what a later call added. It leaves Repeats, which depend on how the calls overlap.
func (in *Ingested) Add(more Ingested) {
	in.Events, in.Skipped, in.Dead = in.Events+more.Events, in.Skipped+more.Skipped, in.Dead+more.Dead
	in.Reason = cmp.Or(in.Reason, more.Reason)
	for len(in.Seen) < len(more.Seen) {
		in.Seen = append(in.Seen, false)
	}
	for i, seen := range more.Seen {
		in.Seen[i] = in.Seen[i] || seen
	}
	for path, seen := range more.SeenFields {
		if in.SeenFields == nil {
			in.SeenFields = map[string]bool{}
		}
		in.SeenFields[path] = in.SeenFields[path] || seen
	}
}

// records returns how many of the batch's records are accounted for.
func (in Ingested) records() int { return in.Repeats + in.Events + in.Skipped + in.Dead }

// Ingest appends the records that lie past the partition's cursor to its log.
// They make one segment, unless the query blows them up past Limits.Segment.
func (e *Engine) Ingest(ctx context.Context, batch *record.Batch) (Ingested, error) {
	return e.ingest(ctx, batch, labelsOf(batch))
}

func (e *Engine) ingest(ctx context.Context, batch *record.Batch, label labeler) (Ingested, error) {
	total, err := e.appendSegment(ctx, batch, label)
	for err == nil && total.records() < len(batch.Records) {
		got, err := e.appendSegment(ctx, batch, label)
		if err != nil {
			return Ingested{}, err
		}
		total.Repeats += got.Repeats - total.records() // what another instance has taken meanwhile
		total.Add(got)
	}
	return total, err
}

func (e *Engine) appendSegment(ctx context.Context, batch *record.Batch, label labeler) (got Ingested, err error) {
	ro, err := e.enroll(ctx, false, batch.Partition)
	if err != nil {
		return got, err
	}
	partition, _ := ro.number(batch.Partition)
	mark, err := e.currentWatermark(ctx, ro, batch.Partition)
	if err != nil {
		return got, err
	}
	var slot uint64
	err = afresh(func() error {
		head, err := e.lastSegment(ctx, partition)
		if err != nil {
			return err
		}
		d := e.newDraft(ro, head, mark)
		d.room = e.cfg.Limits.Segment
		if got, _, err = d.add(batch, label); err != nil || d.empty() {
			slot = head.slot
			return err
		}
		if err := e.checkHistory(ctx, ro, d); err != nil {
			return err
		}
		slot = d.slot
		return d.commit(ctx)
	})
	if err != nil {
		return Ingested{}, err
	}
	e.announce(ctx, ro, partition, slot) // also for a repeat: the first attempt may have died before this
	return got, nil
}

// currentWatermark returns the pipeline's watermark, to tell which events to keep whole.
// One that is too low is safe: an entry can still be found late after it has been combined.
func (e *Engine) currentWatermark(ctx context.Context, ro *roster, p record.Partition) (int64, error) {
	if source := e.source(p.Source); source == nil || source.Watermark == nil {
		return watermark.Dawn, nil
	}
	buckets := e.buckets(ro)
	if !p.History {
		if progress := e.cfg.Stores.Progress; progress != nil {
			if mark, err := progress.Watermark(ctx, e.scope); err == nil {
				return mark, nil
			}
		}
		buckets = buckets[:1]
	}
	marks, err := e.furthestMarks(ctx, buckets)
	return marks.Watermark, err
}

// furthestMarks returns the marks that the bucket furthest ahead will judge its next epoch by.
func (e *Engine) furthestMarks(ctx context.Context, buckets []bucket) (operator.Marks, error) {
	heads, err := e.lastEpochs(ctx, buckets)
	if err != nil {
		return operator.Marks{}, err
	}
	return e.marksAfter(furthest(heads), true), nil
}

// checkHistory refuses a backfill that would only make dead letters.
func (e *Engine) checkHistory(ctx context.Context, ro *roster, d *draft) error {
	if !d.of.History || d.of.Kind == record.Replay {
		return nil
	}
	marks, err := e.furthestMarks(ctx, e.buckets(ro))
	if err != nil {
		return err
	}
	admission := operator.New(e.cfg.Plan).Admit(marks)
	for _, y := range d.yields {
		for _, s := range y.stragglers {
			mend := "raise `generation` and load the history into the new one, with a late.retention that outlasts the load"
			switch admission.Straggler(&s.Straggler) {
			case operator.OnTime, operator.Late:
				continue
			case operator.Rejected:
				mend = "closed results take no more events under late.policy " + string(marks.Policy) + ". Set it to reconcile, " + mend
			case operator.Expired:
			}
			return fmt.Errorf("%w: the event at %s is from %s, which is past the retention horizon, %s: %s",
				ErrRefused, s.position, timeOf(s.Time).Format(time.RFC3339), timeOf(marks.Horizon).Format(time.RFC3339), mend)
		}
	}
	return nil
}
