// Package decode turns the bytes of one record into a row.
package decode

import (
	"errors"

	"github.com/tidemark-stream/tidemark/shared/internal/pipeline"
	"github.com/tidemark-stream/tidemark/shared/internal/record"
	"github.com/tidemark-stream/tidemark/shared/internal/value"
)

// Options says what records look like and what to take from them.
type Options struct {
	Format  string       // "json" (also if empty), "csv" or "text"
	Schema  value.Schema // the source's whole schema
	Read    value.Schema // the columns, and of structs the fields, to decode
	Header  []byte       // record.Batch.Header; nil means CSV columns in the order of Schema
	Reading pipeline.Reading
}

// Decoder decodes records. It is not safe for concurrent use.
type Decoder struct{}

// New makes a Decoder.
func New(o Options) (*Decoder, error) { return nil, errors.ErrUnsupported }

// Decode fills row[:len(Read)].
func (d *Decoder) Decode(row value.Row, data []byte) error { return errors.ErrUnsupported }

// Reset ends the life of the values decoded so far.
func (d *Decoder) Reset() {}

// Seen says for each column of Read whether any record had it.
func (d *Decoder) Seen() []bool { return nil }

// Unmatched returns field names that records had and the schema lacks.
func (d *Decoder) Unmatched() []string { return nil }

// Inferred is what a sample says of a source.
type Inferred struct {
	Schema    value.Schema
	EventTime string // the likeliest event time, or empty
}

// Infer finds the schema of a sample.
func Infer(sample record.Batch, reading pipeline.Reading) (Inferred, error) {
	return Inferred{}, errors.ErrUnsupported
}

// NewFromJSON returns Spark's from_json for one type. Each goroutine needs its own.
func NewFromJSON(t value.Type, reading pipeline.Reading) (func(json string) value.Value, error) {
	return nil, errors.ErrUnsupported
}

// Path is a compiled path of get_json_object.
type Path struct{}

// CompilePath returns false for a bad path, for which Spark yields null.
func CompilePath(path string) (*Path, bool) { return nil, false }

// Extract is get_json_object.
func (p *Path) Extract(json string) value.Value { return value.Null }
