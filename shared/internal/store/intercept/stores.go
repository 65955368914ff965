package intercept

import (
	"context"
	"time"

	"github.com/tidemark-stream/tidemark/shared/internal/store"
)

func sizeOfBody(body []byte) Size     { return Size{1, len(body)} }
func sizeOfItem(item store.Item) Size { return sizeOfBody(item.Body) }

func sizeOfAll[T any](all []T, bytes func(T) int) Size {
	size := Size{Count: len(all)}
	for _, one := range all {
		size.Bytes += bytes(one)
	}
	return size
}

func sizeOfTexts(texts []string) Size { return sizeOfAll(texts, func(s string) int { return len(s) }) }

type log struct {
	inner store.Log
	hook  Hook
}

func (l log) Append(ctx context.Context, log string, item store.Item) error {
	r := Request{Service: DynamoDB, Op: Append, Name: log, Writes: true, Slot: item.Slot, In: sizeOfItem(item)}
	return l.hook(ctx, &r, func() error { return l.inner.Append(ctx, log, item) })
}

func (l log) Read(ctx context.Context, log string, from uint64, limit int) ([]store.Item, error) {
	size := func(items []store.Item) Size { return sizeOfAll(items, func(i store.Item) int { return len(i.Body) }) }
	r := Request{Service: DynamoDB, Op: Read, Name: log, Slot: from}
	return result(ctx, l.hook, r, size, func() ([]store.Item, error) { return l.inner.Read(ctx, log, from, limit) })
}

func (l log) Last(ctx context.Context, log string) (store.Item, error) {
	r := Request{Service: DynamoDB, Op: Last, Name: log}
	return result(ctx, l.hook, r, sizeOfItem, func() (store.Item, error) { return l.inner.Last(ctx, log) })
}

func (l log) Floor(ctx context.Context, log string) (uint64, error) {
	r := Request{Service: DynamoDB, Op: Floor, Name: log}
	return result(ctx, l.hook, r, nil, func() (uint64, error) { return l.inner.Floor(ctx, log) })
}

func (l log) RaiseFloor(ctx context.Context, log string, floor uint64) error {
	r := Request{Service: DynamoDB, Op: RaiseFloor, Name: log, Writes: true, Slot: floor}
	return l.hook(ctx, &r, func() error { return l.inner.RaiseFloor(ctx, log, floor) })
}

func (l log) Trim(ctx context.Context, log string, below uint64, limit int) (int, error) {
	size := func(n int) Size { return Size{Count: n} }
	r := Request{Service: DynamoDB, Op: Trim, Name: log, Writes: true, Slot: below}
	return result(ctx, l.hook, r, size, func() (int, error) { return l.inner.Trim(ctx, log, below, limit) })
}

func (l log) PutNote(ctx context.Context, name string, body []byte) error {
	r := Request{Service: DynamoDB, Op: PutNote, Name: name, Writes: true, In: sizeOfBody(body)}
	return l.hook(ctx, &r, func() error { return l.inner.PutNote(ctx, name, body) })
}

func (l log) Note(ctx context.Context, name string) ([]byte, error) {
	r := Request{Service: DynamoDB, Op: Note, Name: name}
	return result(ctx, l.hook, r, sizeOfBody, func() ([]byte, error) { return l.inner.Note(ctx, name) })
}

type blobs struct {
	inner store.Blobs
	hook  Hook
}

func (b blobs) Put(ctx context.Context, name string, body []byte) error {
	r := Request{Service: S3, Op: Put, Name: name, Writes: true, In: sizeOfBody(body)}
	return b.hook(ctx, &r, func() error { return b.inner.Put(ctx, name, body) })
}

func (b blobs) Get(ctx context.Context, name string) ([]byte, error) {
	r := Request{Service: S3, Op: Get, Name: name}
	return result(ctx, b.hook, r, sizeOfBody, func() ([]byte, error) { return b.inner.Get(ctx, name) })
}

func (b blobs) GetRange(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	r := Request{Service: S3, Op: GetRange, Name: name}
	return result(ctx, b.hook, r, sizeOfBody, func() ([]byte, error) { return b.inner.GetRange(ctx, name, offset, length) })
}

func (b blobs) List(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	r := Request{Service: S3, Op: List, Name: prefix}
	return result(ctx, b.hook, r, sizeOfTexts, func() ([]string, error) { return b.inner.List(ctx, prefix, after, limit) })
}

func (b blobs) Delete(ctx context.Context, names []string) error {
	r := Request{Service: S3, Op: DeleteBlobs, Writes: true, Bodies: names, In: Size{Count: len(names)}}
	return b.hook(ctx, &r, func() error { return b.inner.Delete(ctx, names) })
}

type queue struct {
	inner store.Queue
	name  string
	hook  Hook
}

func (q queue) Send(ctx context.Context, bodies []string, delay time.Duration) error {
	r := Request{Service: SQS, Op: Send, Name: q.name, Writes: true, Bodies: bodies, In: sizeOfTexts(bodies)}
	return q.hook(ctx, &r, func() error { return q.inner.Send(ctx, bodies, delay) })
}

func (q queue) Receive(ctx context.Context, limit int) ([]store.Message, error) {
	size := func(all []store.Message) Size {
		return sizeOfAll(all, func(m store.Message) int { return len(m.Body) })
	}
	r := Request{Service: SQS, Op: Receive, Name: q.name, Writes: true, In: Size{Count: limit}} // It hides what it returns.
	return result(ctx, q.hook, r, size, func() ([]store.Message, error) { return q.inner.Receive(ctx, limit) })
}

func (q queue) Delete(ctx context.Context, receipts []string) error {
	r := Request{Service: SQS, Op: DeleteMessages, Name: q.name, Writes: true, In: Size{Count: len(receipts)}}
	return q.hook(ctx, &r, func() error { return q.inner.Delete(ctx, receipts) })
}

type progress struct {
	inner store.Progress
	hook  Hook
}

func (p progress) Report(ctx context.Context, scope string, partition int, head uint64, buckets int, pending time.Duration) ([]int, error) {
	r := Request{Service: Redis, Op: Report, Name: scope, Writes: true}
	return result(ctx, p.hook, r, nil, func() ([]int, error) { return p.inner.Report(ctx, scope, partition, head, buckets, pending) })
}

func (p progress) Acquire(ctx context.Context, scope string, lease store.Lease) (heads map[int]uint64, ok bool, err error) {
	r := Request{Service: Redis, Op: Acquire, Name: scope, Writes: true}
	err = p.hook(ctx, &r, func() (err error) {
		heads, ok, err = p.inner.Acquire(ctx, scope, lease)
		return err
	})
	if err != nil {
		return nil, false, err
	}
	return heads, ok, nil
}

func (p progress) Release(ctx context.Context, scope string, lease store.Lease) (bool, error) {
	r := Request{Service: Redis, Op: Release, Name: scope, Writes: true}
	return result(ctx, p.hook, r, nil, func() (bool, error) { return p.inner.Release(ctx, scope, lease) })
}

func (p progress) RaiseWatermark(ctx context.Context, scope string, watermark int64) error {
	r := Request{Service: Redis, Op: RaiseWatermark, Name: scope, Writes: true}
	return p.hook(ctx, &r, func() error { return p.inner.RaiseWatermark(ctx, scope, watermark) })
}

func (p progress) Watermark(ctx context.Context, scope string) (int64, error) {
	r := Request{Service: Redis, Op: Watermark, Name: scope}
	return result(ctx, p.hook, r, nil, func() (int64, error) { return p.inner.Watermark(ctx, scope) })
}
