package memory

import (
	"cmp"
	"container/heap"
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidemark-stream/tidemark/shared/internal/store"
)

// Queue is a store.Queue that gives out messages in the order in which they become visible.
type Queue struct {
	now        func() time.Time
	visibility time.Duration

	mu        sync.Mutex
	due       schedule
	byReceipt map[string]*message
	sent      uint64
	usage     Usage
}

var _ store.Queue = (*Queue)(nil)

type message struct {
	store.Message
	id      uint64
	visible time.Time
	index   int // in the schedule
}

// NewQueue returns an empty Queue, which hides a received message for the given time.
func NewQueue(now func() time.Time, visibility time.Duration) *Queue {
	return &Queue{now: now, visibility: max(visibility, time.Nanosecond), byReceipt: map[string]*message{}}
}

// Send implements store.Queue.
func (q *Queue) Send(_ context.Context, bodies []string, delay time.Duration) error {
	if err := store.CheckSend(bodies, delay); err != nil {
		return err
	}
	visible := q.now().Add(max(delay, 0))
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, body := range bodies {
		q.sent++
		m := &message{id: q.sent, visible: visible}
		m.Body, m.Receipt = strings.Clone(body), strconv.FormatUint(q.sent, 10)
		heap.Push(&q.due, m)
		q.byReceipt[m.Receipt] = m
		q.usage.add(1, len(body))
	}
	return nil
}

// Receive implements store.Queue. None means that no message is visible.
func (q *Queue) Receive(_ context.Context, limit int) ([]store.Message, error) {
	now := q.now()
	q.mu.Lock()
	defer q.mu.Unlock()
	var messages []store.Message
	for len(messages) < limit && len(q.due) > 0 && !q.due[0].visible.After(now) {
		messages = append(messages, q.due[0].Message)
		q.due[0].visible = now.Add(q.visibility)
		heap.Fix(&q.due, 0)
	}
	return messages, nil
}

// Delete implements store.Queue.
func (q *Queue) Delete(_ context.Context, receipts []string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, receipt := range receipts {
		if m, ok := q.byReceipt[receipt]; ok {
			heap.Remove(&q.due, m.index)
			delete(q.byReceipt, receipt)
			q.usage.add(-1, -len(m.Body))
		}
	}
	return nil
}

// Next returns the earliest time at which a message is visible, or false if the queue is empty.
func (q *Queue) Next() (time.Time, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.due) == 0 {
		return time.Time{}, false
	}
	return q.due[0].visible, true
}

// Usage counts the messages, visible or not.
func (q *Queue) Usage() Usage {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.usage
}

// schedule is a heap of messages, the first to be visible on top.
type schedule []*message

func (s schedule) Len() int { return len(s) }

func (s schedule) Less(i, j int) bool {
	return cmp.Or(s[i].visible.Compare(s[j].visible), cmp.Compare(s[i].id, s[j].id)) < 0
}

func (s schedule) Swap(i, j int) {
	s[i], s[j] = s[j], s[i]
	s[i].index, s[j].index = i, j
}

func (s *schedule) Push(x any) {
	m := x.(*message)
	m.index = len(*s)
	*s = append(*s, m)
}

func (s *schedule) Pop() any {
	last := len(*s) - 1
	m := (*s)[last]
	(*s)[last] = nil
	*s = (*s)[:last]
	return m
}
