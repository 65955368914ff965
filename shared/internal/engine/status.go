package engine

import (
	"context"
	"time"

	"github.com/tidemark-stream/tidemark/shared/internal/record"
	"github.com/tidemark-stream/tidemark/shared/internal/watermark"
	"github.com/tidemark-stream/tidemark/shared/internal/wire"
)

// Lifecycle is where a pipeline is in its life.
type Lifecycle string

// The stages of life.
const (
	Initialized Lifecycle = "INITIALIZED"
	Active      Lifecycle = "ACTIVE"
	Terminated  Lifecycle = "TERMINATED"
	Failed      Lifecycle = "FAILED"
)

// stop is the note that a host leaves when it ends.
type stop struct {
	clock       int64
	host, cause string
}

func (s *stop) Fields(c *wire.Codec) {
	wire.Int(c, &s.clock)
	wire.Text(c, &s.host, &s.cause)
}

func (e *Engine) stopNote() string { return e.scope + "/stopped" }

// Stopped records for status that a host ("run", "ingest", …) has ended, or with a cause that it has failed. A later commit outdates it.
func (e *Engine) Stopped(ctx context.Context, host string, cause error) error {
	s := stop{clock: e.now(), host: host}
	if cause != nil {
		s.cause = abridge(cause.Error())
	}
	return e.cfg.Stores.Log.PutNote(ctx, e.stopNote(), wire.Marshal(noteKind, &s))
}

// Status is a pipeline as the stores hold it.
type Status struct {
	Lifecycle Lifecycle
	Paused    bool
	Counts    Counts // since the pipeline began
	// PeakStateBytes is the largest that open state has been, as stored. See Config.MeasureState.
	PeakStateBytes uint64
	Watermark      time.Time
	Partitions     []PartitionStatus
}

// PartitionStatus is one partition.
type PartitionStatus struct {
	record.Partition
	Cursor Cursor
}

// Inspect reads the status. It writes nothing.
func (e *Engine) Inspect(ctx context.Context) (*Status, error) {
	ro, err := e.roster(ctx)
	if err != nil {
		return nil, err
	}
	s := &Status{Lifecycle: Initialized, Paused: ro.paused}
	buckets, committed := e.buckets(ro), int64(watermark.Dawn)
	heads, err := e.lastEpochs(ctx, buckets)
	if err != nil {
		return nil, err
	}
	var least Outcome
	for i, head := range heads {
		last, err := buckets[i].lastCorrection(ctx)
		if err != nil {
			return nil, err
		}
		s.Counts.add(head.totals)
		s.Counts.add(last.totals)
		least.observe(head.watermark)
		s.PeakStateBytes, committed = s.PeakStateBytes+head.peakBytes, max(committed, head.clock)
	}
	for n, m := range ro.members {
		head, err := e.lastSegment(ctx, n)
		if err != nil {
			return nil, err
		}
		if s.Partitions = append(s.Partitions, PartitionStatus{m.Partition, head.cursor}); head.slot > 0 {
			s.Lifecycle, committed = Active, max(committed, head.clock)
		}
	}
	refused, err := e.countRefused(ctx)
	if err != nil {
		return nil, err
	}
	s.Watermark, s.Counts.Dead = least.Watermark, s.Counts.Dead+refused
	var stopped stop
	if err := readNote(ctx, e.cfg.Stores.Log, e.stopNote(), noteKind, &stopped); err != nil {
		return nil, err
	}
	if stopped.host != "" && stopped.clock >= committed {
		if s.Lifecycle = Terminated; stopped.cause != "" {
			s.Lifecycle = Failed
		}
	}
	return s, nil
}
