// Package input cuts files, folders, pipes and sockets into batches of records.
package input

import (
	"context"
	"errors"
	"io"

	"github.com/tidemark-stream/tidemark/shared/internal/pipeline"
	"github.com/tidemark-stream/tidemark/shared/internal/record"
	"github.com/tidemark-stream/tidemark/shared/internal/value"
)

// Reader yields the records of one partition, in order.
type Reader interface {
	// Next returns from 1 to limit records, which stay valid until the next call, or io.EOF at the end.
	// It waits for the first record only. If ctx ends first it returns ctx's error, loses nothing,
	// and may be called again.
	Next(ctx context.Context, limit int) (record.Batch, error)
	io.Closer
}

// Options says what an input feeds.
type Options struct {
	Source    *pipeline.Source // its Name, Format, Schema (which may be nil) and Reading
	Partition string           // the name in each batch's Partition
	Stdin     io.Reader        // what "-" reads
}

// Input is a file, a folder, a pipe or a socket.
type Input struct{}

// Open opens a file, a folder, "-" or tcp://HOST:PORT.
func Open(ctx context.Context, path string, o Options) (*Input, error) {
	return nil, errors.ErrUnsupported
}

// Next implements Reader.
func (in *Input) Next(ctx context.Context, limit int) (record.Batch, error) {
	return record.Batch{}, io.EOF
}

// Close implements Reader.
func (in *Input) Close() error { return nil }

// Resume goes on after a stored cursor.
func (in *Input) Resume(cursor record.Position, bookmark []byte) error { return nil }

// Upcoming returns the name of the file that the next batch comes from, or io.EOF.
func (in *Input) Upcoming(ctx context.Context) (string, error) { return "", io.EOF }

// Sample returns the first records without consuming them.
func (in *Input) Sample(ctx context.Context) (record.Batch, error) { return record.Batch{}, io.EOF }

// Live reports whether the input is a pipe or a socket.
func (in *Input) Live() bool { return false }

// Progress returns the bytes read and the bytes in all, which is 0 for a live input.
func (in *Input) Progress() (read, total int64) { return 0, 0 }

// Table reads a small table.
func Table(r io.Reader, name string, t pipeline.Table) ([]value.Row, error) {
	return nil, errors.ErrUnsupported
}
