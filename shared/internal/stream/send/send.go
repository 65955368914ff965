// Package send copies an input's records into a stream.
package send

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tidemark-stream/tidemark/shared/internal/decode"
	"github.com/tidemark-stream/tidemark/shared/internal/input"
	"github.com/tidemark-stream/tidemark/shared/internal/pipeline"
	"github.com/tidemark-stream/tidemark/shared/internal/record"
	"github.com/tidemark-stream/tidemark/shared/internal/stream"
	"github.com/tidemark-stream/tidemark/shared/internal/value"
)

const (
	batchSize   = 5000
	maxWarnings = 10
)

// Options says how records are sent.
type Options struct {
	Key  string // the field that chooses the partition, if any
	Rate int    // records a second; 0 is no limit
	Warn func(message string)
}

// Outcome counts the records. After an error, the stream may hold up to a batch more than Sent.
type Outcome struct{ Sent, Unreadable int }

// Copy sends every record of an input. JSON and text go as they are, and a row of CSV as a JSON object.
func Copy(ctx context.Context, to stream.Writer, from input.Reader, o Options) (done Outcome, err error) {
	key, ok := decode.CompilePath("$." + o.Key)
	if o.Key != "" && !ok {
		return done, fmt.Errorf("the key %q is no field: write it as user_id or user.id", o.Key)
	}
	limit := batchSize
	if o.Rate > 0 {
		limit = min(limit, max(o.Rate/10, 1))
	}
	var csv rows
	var messages []stream.Message
	for due := time.Now(); ; {
		batch, err := from.Next(ctx, limit)
		if errors.Is(err, io.EOF) {
			return done, nil
		}
		if err == nil && batch.Format == "csv" {
			err = csv.prepare(batch)
		}
		if err != nil {
			return done, err
		}
		messages = messages[:0]
		for _, r := range batch.Records {
			if batch.Format == "csv" && r.Fault == nil && !r.Skip {
				r.Data, r.Fault = csv.toJSON(r.Data)
			}
			switch {
			case r.Fault != nil:
				if done.Unreadable++; done.Unreadable <= maxWarnings {
					o.Warn(fmt.Sprintf("%s: %v", record.File.Format(r.Position), r.Fault))
				}
			case r.Skip || len(r.Data) == 0:
			case o.Key != "":
				messages = append(messages, stream.Message{Key: key.Extract(string(r.Data)).Text(), Data: r.Data})
			default:
				messages = append(messages, stream.Message{Data: r.Data})
			}
		}
		if o.Key != "" && done.Sent == 0 && len(messages) > 0 && !slices.ContainsFunc(messages, hasKey) {
			o.Warn(fmt.Sprintf("the first records have no field %q, and so go to any partition: check its spelling and case", o.Key))
		}
		select {
		case <-time.After(time.Until(due)):
		case <-ctx.Done():
			return done, ctx.Err()
		}
		if o.Rate > 0 {
			due = time.Now().Add(time.Duration(len(messages)) * time.Second / time.Duration(o.Rate))
		}
		if err := to.Write(ctx, messages); err != nil {
			return done, err
		}
		done.Sent += len(messages)
	}
}

func hasKey(m stream.Message) bool { return m.Key != "" }

// rows writes CSV as JSON. Every cell stays a string: the pipeline's schema decides what it is.
type rows struct {
	header  []byte
	decoder *decode.Decoder
	encoder *value.RowEncoder
	row     value.Row
}

func (c *rows) prepare(batch record.Batch) error {
	if c.decoder != nil && bytes.Equal(c.header, batch.Header) {
		c.decoder.Reset()
		return nil
	}
	inferred, err := decode.Infer(batch, pipeline.Reading{})
	if err != nil {
		return err
	}
	columns := inferred.Schema
	for i := range columns {
		columns[i].Type = value.Of(value.String)
	}
	c.header, c.encoder, c.row = bytes.Clone(batch.Header), value.NewRowEncoder(columns), make(value.Row, len(columns))
	c.decoder, err = decode.New(decode.Options{Format: "csv", Schema: columns, Read: columns, Header: batch.Header})
	return err
}

func (c *rows) toJSON(line []byte) ([]byte, error) {
	if err := c.decoder.Decode(c.row, line); err != nil {
		return nil, err
	}
	return c.encoder.Append(nil, c.row), nil
}
