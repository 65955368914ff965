package bolt

import (
	"bytes"
	"context"
	"encoding/binary"
	"sync"
	"time"

	"github.com/tidemark-stream/tidemark/shared/internal/store"
	"github.com/tidemark-stream/tidemark/shared/internal/store/memory"
)

// queue is a store.Queue. A receipt is its message's key.
// What has been received is known only in memory, so after a crash it comes again at once.
type queue struct {
	db  *database
	now func() time.Time

	mu     sync.Mutex
	hidden map[string]time.Time // until when, by receipt
}

// messageKey sorts messages by when they become visible. Those without a delay have the time 0,
// so that they are visible to a later process whatever its clock says.
func messageKey(visible, number uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{messageKind}, visible), number)
}

func microseconds(t time.Time) uint64 { return uint64(max(t.UnixMicro(), 0)) }

func (q *queue) Send(_ context.Context, bodies []string, delay time.Duration) error {
	if err := store.CheckSend(bodies, delay); err != nil || len(bodies) == 0 {
		return err
	}
	var visible uint64
	if delay > 0 {
		visible = microseconds(q.now().Add(delay))
	}
	return q.db.update(func(t table) error {
		for _, body := range bodies {
			number, err := t.bucket.NextSequence()
			if err != nil {
				return err
			}
			if err := t.put(messageKey(visible, number), []byte(body)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (q *queue) Receive(_ context.Context, limit int) ([]store.Message, error) {
	now := q.now()
	end := messageKey(microseconds(now)+1, 0)
	q.mu.Lock()
	defer q.mu.Unlock()
	var messages []store.Message
	err := q.db.view(func(t table) error {
		for key, stored := range t.from([]byte{messageKind}) {
			if len(messages) >= limit || bytes.Compare(key, end) >= 0 {
				break
			}
			if q.hidden[string(key)].After(now) {
				continue
			}
			body, err := verify(key, stored)
			if err != nil {
				return err
			}
			receipt := string(key)
			messages = append(messages, store.Message{Body: string(body), Receipt: receipt})
			q.hidden[receipt] = now.Add(memory.Visibility)
		}
		return nil
	})
	return messages, err
}

func (q *queue) Delete(_ context.Context, receipts []string) error {
	var keys [][]byte
	for _, receipt := range receipts {
		if receipt != "" && receipt[0] == messageKind {
			keys = append(keys, []byte(receipt))
		}
	}
	if err := q.db.delete(keys); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, receipt := range receipts {
		delete(q.hidden, receipt)
	}
	return nil
}
