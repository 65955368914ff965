package engine

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark-stream/tidemark/shared/internal/change"
	"github.com/tidemark-stream/tidemark/shared/internal/record"
	"github.com/tidemark-stream/tidemark/shared/internal/store"
)

var errPending = errors.New("engine: not built yet")

// ErrRefused marks an error that calling again does not mend: a plan that the state cannot take,
// a recreated topic, history past the horizon. Nothing was written.
var ErrRefused = errors.New("refused")

// Register records partitions before their first records, and declares that their sources have no others
// for now. Until a source has been so declared, it holds the watermark for its first `idle`.
func (e *Engine) Register(ctx context.Context, partitions ...record.Partition) error {
	return errPending
}

// Cursor is the last record of a partition that has been ingested.
type Cursor struct {
	Records  uint64 // how many have been; with none, the rest means nothing
	Position record.Position
	Bookmark []byte
}

// Cursor reads a partition's cursor.
func (e *Engine) Cursor(ctx context.Context, p record.Partition) (Cursor, error) {
	return Cursor{}, errPending
}

// Ingested says what one call of Ingest added.
type Ingested struct {
	Events, Skipped, Dead int
	Repeats               int    // records at or before the cursor
	Reason                string // of the first dead letter
	// Seen says for each column of the source's Read whether a record had it.
	Seen []bool
}

// Ingest appends the records that lie past the partition's cursor to its log.
func (e *Engine) Ingest(ctx context.Context, batch *record.Batch) (Ingested, error) {
	return Ingested{}, errPending
}

// Wake is a reason to run Aggregate.
type Wake struct {
	// Bucket is the bucket to work on, or AllBuckets.
	Bucket int `json:"bucket"`
	// Thorough reads every partition's log, whatever Redis says. Schedules set it.
	Thorough bool `json:"thorough,omitempty"`
	// Now commits without waiting for the trigger's interval.
	Now bool `json:"-"`
	// End says that the input is over: close every window. It implies Thorough and Now.
	End bool `json:"-"`
}

// AllBuckets makes Aggregate take one bucket after another.
const AllBuckets = -1

// ParseWake reads a message of the wake queue.
func ParseWake(body string) (Wake, error) { return Wake{}, errPending }

// Outcome says what a step did.
type Outcome struct {
	Commits int
	Counts  Counts // what these commits added
	// More means that the time was up, or a lease was held, with work left. A wake has been sent if one is needed.
	More bool
	// Watermark is the least over the buckets worked on. It is zero if there is none yet.
	Watermark time.Time
	// Backlog is the age of the newest segment that was taken in, if more were waiting.
	Backlog time.Duration
}

// Counts is what became of events. Events includes the late ones and the duplicates, and no record that was dead on arrival.
type Counts struct {
	Events, Skipped, Late, Dropped, Routed, Duplicates, Dead uint64
	Changes, Corrections                                     uint64 // Changes includes Corrections
}

// Aggregate commits and delivers epochs until nothing is left to do, or until is past. The zero time is no limit.
// A host should leave time after until for one more bite.
func (e *Engine) Aggregate(ctx context.Context, wake Wake, until time.Time) (Outcome, error) {
	return Outcome{}, errPending
}

// Schedule is the scheduled call of the aggregate function: it works on bucket 0 thoroughly, and sends the others a wake to do so.
func (e *Engine) Schedule(ctx context.Context, until time.Time) (Outcome, error) {
	return Outcome{}, errPending
}

// Late corrects the closed results that late events have touched.
func (e *Engine) Late(ctx context.Context, until time.Time) (Outcome, error) {
	return Outcome{}, errPending
}

// Compact takes a snapshot of each bucket, and deletes what no reader needs.
func (e *Engine) Compact(ctx context.Context, until time.Time) (Outcome, error) {
	return Outcome{}, errPending
}

// Peek writes to a sink the rows that are open and unpublished, as they stand. It commits nothing.
func (e *Engine) Peek(ctx context.Context, sink change.Sink) error { return errPending }

// Continuous publishes changes before they are durable. It must be the pipeline's only writer, and is not safe for concurrent use.
type Continuous struct{}

// Continuous starts continuous processing. After an error, start again.
func (e *Engine) Continuous(ctx context.Context) (*Continuous, error) { return nil, errPending }

// Push publishes what a batch changes, and keeps a copy of it for Commit.
func (c *Continuous) Push(ctx context.Context, batch *record.Batch) (Ingested, error) {
	return Ingested{}, errPending
}

// Commit makes what was pushed durable, advances the watermark and fires what is due.
func (c *Continuous) Commit(ctx context.Context) (Outcome, error) { return Outcome{}, errPending }

// Pause stops the publishing of results, or resumes it. Ingest goes on.
func (e *Engine) Pause(ctx context.Context, paused bool) error { return errPending }

// Lifecycle is where a pipeline is in its life.
type Lifecycle string

// The stages of life.
const (
	Initialized Lifecycle = "INITIALIZED"
	Active      Lifecycle = "ACTIVE"
	Terminated  Lifecycle = "TERMINATED"
	Failed      Lifecycle = "FAILED"
)

// Stopped records for status that a host ("run", "ingest", …) has ended, or with a cause that it has failed. A later commit outdates it.
func (e *Engine) Stopped(ctx context.Context, host string, cause error) error { return errPending }

// StoredPipeline returns the pipeline file that last ran under a name, or store.ErrNotFound.
// The empty name stands for whichever pipeline last ran on these stores.
func StoredPipeline(ctx context.Context, stores store.Stores, name string) (text []byte, err error) {
	return nil, errPending
}

// Status is a pipeline as the stores hold it.
type Status struct {
	Lifecycle Lifecycle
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
func (e *Engine) Inspect(ctx context.Context) (*Status, error) { return nil, errPending }

// DeadLetter is a record that could not be used, or a result that could not be computed or delivered.
type DeadLetter struct {
	Time      time.Time
	Source    string // empty for a result
	Partition string
	Position  string
	Reason    string
	Data      []byte // the record, or what is known of the result as JSON
	// Replayable is false for a result, and for a record that has been replayed.
	Replayable bool
	Replayed   bool
}

// DeadLetters visits every dead letter.
func (e *Engine) DeadLetters(ctx context.Context, visit func(DeadLetter) error) error {
	return errPending
}

// Replay ingests each replayable dead letter once more. One that fails again becomes a new dead letter.
func (e *Engine) Replay(ctx context.Context) (Ingested, error) { return Ingested{}, errPending }

// Routed reads a message of the side queue as one line of JSON for the user, fetching the record if it was too large for the queue.
// It returns nil for a message that only the reconciler reads.
func (e *Engine) Routed(ctx context.Context, body string) ([]byte, error) { return nil, errPending }
