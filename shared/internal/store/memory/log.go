package memory

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/tidemark-stream/tidemark/shared/internal/store"
)

// Log is a store.Log.
type Log struct {
	mu     sync.Mutex
	logs   map[string][]store.Item // each in the order of slots
	floors map[string]uint64
	notes  map[string][]byte
	usage  Usage
}

var _ store.Log = (*Log)(nil)

// NewLog returns an empty Log.
func NewLog() *Log {
	return &Log{logs: map[string][]store.Item{}, floors: map[string]uint64{}, notes: map[string][]byte{}}
}

func search(items []store.Item, slot uint64) (int, bool) {
	return slices.BinarySearchFunc(items, slot, func(item store.Item, slot uint64) int { return cmp.Compare(item.Slot, slot) })
}

// Append implements store.Log.
func (l *Log) Append(_ context.Context, log string, item store.Item) error {
	if err := store.CheckAppend(item); err != nil {
		return err
	}
	item.Body = bytes.Clone(item.Body)
	l.mu.Lock()
	defer l.mu.Unlock()
	i, taken := search(l.logs[log], item.Slot)
	if taken {
		return store.ErrTaken
	}
	l.logs[log] = slices.Insert(l.logs[log], i, item)
	l.usage.add(1, len(item.Body))
	return nil
}

// Read implements store.Log.
func (l *Log) Read(_ context.Context, log string, from uint64, limit int) ([]store.Item, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i, _ := search(l.logs[log], from)
	return slices.Clone(first(l.logs[log][i:], limit)), nil
}

// first returns the first n elements, or all if there are fewer.
func first[T any](s []T, n int) []T { return s[:min(len(s), max(n, 0))] }

// Last implements store.Log.
func (l *Log) Last(_ context.Context, log string) (store.Item, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	items := l.logs[log]
	if len(items) == 0 {
		return store.Item{}, store.ErrNotFound
	}
	return items[len(items)-1], nil
}

// Floor implements store.Log.
func (l *Log) Floor(_ context.Context, log string) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.floors[log], nil
}

// RaiseFloor implements store.Log.
func (l *Log) RaiseFloor(_ context.Context, log string, floor uint64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.floors[log] = max(l.floors[log], floor)
	return nil
}

// Trim implements store.Log.
func (l *Log) Trim(_ context.Context, log string, below uint64, limit int) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	items := l.logs[log]
	end, _ := search(items, below)
	trimmed := first(items[:end], limit)
	for _, item := range trimmed {
		l.usage.add(-1, -len(item.Body))
	}
	clear(trimmed)
	if rest := items[len(trimmed):]; len(rest) > 0 {
		l.logs[log] = rest
	} else {
		delete(l.logs, log)
	}
	return len(trimmed), nil
}

// PutNote implements store.Log.
func (l *Log) PutNote(_ context.Context, name string, body []byte) error {
	if err := store.CheckItem(body); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if old, ok := l.notes[name]; ok {
		l.usage.add(-1, -len(old))
	}
	l.notes[name] = bytes.Clone(body)
	l.usage.add(1, len(body))
	return nil
}

// Note implements store.Log.
func (l *Log) Note(_ context.Context, name string) ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	body, ok := l.notes[name]
	if !ok {
		return nil, store.ErrNotFound
	}
	return body, nil
}

// Names returns the names of the logs that hold an item, in order.
func (l *Log) Names() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Sorted(maps.Keys(l.logs))
}

// Usage counts items and notes.
func (l *Log) Usage() Usage {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.usage
}
