// Package memory keeps every store in memory. Given the same calls and the same clock, it gives the same answers.
package memory

import (
	"time"

	"github.com/tidemark-stream/tidemark/shared/internal/store"
)

// Visibility is how long the queues of New hide a message that has been received.
const Visibility = time.Minute

// Stores is one of each store, with the methods that the interfaces hide.
type Stores struct {
	Log      *Log
	Blobs    *Blobs
	Wakes    *Queue
	Side     *Queue
	Progress *Progress
}

// New returns empty stores. Delays, visibility and leases go by the clock now.
func New(now func() time.Time) *Stores {
	return &Stores{
		Log:      NewLog(),
		Blobs:    NewBlobs(),
		Wakes:    NewQueue(now, Visibility),
		Side:     NewQueue(now, Visibility),
		Progress: NewProgress(now),
	}
}

// Stores returns the stores as the steps take them.
func (s *Stores) Stores() store.Stores {
	return store.Stores{Log: s.Log, Blobs: s.Blobs, Wakes: s.Wakes, Side: s.Side, Progress: s.Progress}
}

// Usage is how much a store holds. Bytes counts bodies, not names.
type Usage struct {
	Items int
	Bytes int64
}

func (u *Usage) add(items, bytes int) {
	u.Items += items
	u.Bytes += int64(bytes)
}

// Usage returns what the log, the blobs and the queues hold together.
func (s *Stores) Usage() Usage {
	var sum Usage
	for _, u := range []Usage{s.Log.Usage(), s.Blobs.Usage(), s.Wakes.Usage(), s.Side.Usage()} {
		sum.Items += u.Items
		sum.Bytes += u.Bytes
	}
	return sum
}
