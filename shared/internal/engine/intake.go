package engine

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tidemark-stream/tidemark/shared/internal/change"
	"github.com/tidemark-stream/tidemark/shared/internal/decode"
	"github.com/tidemark-stream/tidemark/shared/internal/operator"
	"github.com/tidemark-stream/tidemark/shared/internal/plan"
	"github.com/tidemark-stream/tidemark/shared/internal/record"
	"github.com/tidemark-stream/tidemark/shared/internal/value"
)

// intake is the scratch space in which the records of one source become entries. One batch uses it at a time.
type intake struct {
	source    *plan.Source
	step      *operator.Step
	collector *operator.Collector
	eventTime func(value.Row) (value.Value, error) // nil if the source has none
	row       value.Row

	decoder *decode.Decoder
	format  string // and header, for which the decoder was made
	header  []byte
}

func (e *Engine) source(name string) *plan.Source {
	if i := slices.IndexFunc(e.cfg.Plan.Sources, func(s *plan.Source) bool { return s.Name == name }); i >= 0 {
		return e.cfg.Plan.Sources[i]
	}
	return nil
}

// takeIntake returns an intake that is ready for a batch. The caller gives it back with putIntake.
func (e *Engine) takeIntake(batch *record.Batch) (*intake, error) {
	source := e.source(batch.Partition.Source)
	if source == nil {
		return nil, fmt.Errorf("%w: the pipeline has no source %q", ErrRefused, batch.Partition.Source)
	}
	var in *intake
	e.mu.Lock()
	if free := e.intakes[source]; len(free) > 0 {
		in, e.intakes[source] = free[len(free)-1], free[:len(free)-1]
	}
	e.mu.Unlock()
	if in == nil {
		in = &intake{source: source, step: operator.New(e.cfg.Plan), row: make(value.Row, len(source.Read)+plan.MetaColumns)}
		in.collector = in.step.NewCollector(source)
		if source.NewEventTime != nil {
			in.eventTime = source.NewEventTime()
		}
	}
	return in, in.expect(batch)
}

func (e *Engine) putIntake(in *intake) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.intakes[in.source] = append(e.intakes[in.source], in)
}

func (in *intake) expect(batch *record.Batch) (err error) {
	format := batch.Format
	if format == "" && (in.source.Format == decode.CSV || in.source.Format == decode.Text) {
		format = in.source.Format
	}
	if in.decoder != nil && format == in.format && bytes.Equal(batch.Header, in.header) {
		return nil
	}
	in.format, in.header = format, bytes.Clone(batch.Header)
	in.decoder, err = decode.New(decode.Options{Format: format, Schema: in.source.Schema, Read: in.source.Read, Header: in.header, Reading: in.source.Reading})
	if err != nil {
		return fmt.Errorf("%w: source %s: %w", ErrRefused, in.source.Name, err)
	}
	return nil
}

// read decodes a record into in.row, and returns its event time or change.NoTime.
func (in *intake) read(r *record.Record) (int64, error) {
	if r.Fault != nil {
		return 0, r.Fault
	}
	if err := in.decoder.Decode(in.row, r.Data); err != nil || in.eventTime == nil {
		return change.NoTime, err
	}
	t, err := in.eventTime(in.row)
	if err != nil || t.IsNull() {
		return change.NoTime, err
	}
	return t.Int(), nil
}

// flush ends the life of the records read so far.
func (in *intake) flush() {
	in.collector.Flush()
	in.decoder.Reset()
}
