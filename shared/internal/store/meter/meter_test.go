package meter_test

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/shared/internal/store"
	"github.com/tidemark-stream/tidemark/shared/internal/store/intercept"
	"github.com/tidemark-stream/tidemark/shared/internal/store/memory"
	"github.com/tidemark-stream/tidemark/shared/internal/store/meter"
)

type requests = map[intercept.Service]int64

func TestBills(t *testing.T) {
	ctx := t.Context()
	write := func(s store.Stores, items, bytes int) {
		for slot := range uint64(items) {
			_ = s.Log.Append(ctx, "log", store.Item{Slot: slot + 1, Body: make([]byte, bytes)})
		}
	}
	for _, c := range []struct {
		name  string
		calls func(store.Stores)
		want  meter.Reading
	}{
		{"the key counts, and a failed condition is billed", func(s store.Stores) { write(s, 1, 1024); write(s, 1, 10) },
			meter.Reading{Requests: requests{"dynamodb": 2}, WriteUnits: 3}},
		{"a query is billed for its items together, and an empty one too", func(s store.Stores) {
			write(s, 10, 500)
			_, _ = s.Log.Read(ctx, "log", 1, 100)
			_, _ = s.Log.Read(ctx, "log", 11, 100)
		}, meter.Reading{Requests: requests{"dynamodb": 12}, WriteUnits: 10, ReadUnits: 3}},
		{"deleting costs as much as writing", func(s store.Stores) {
			write(s, 40, 2500)
			_, _ = s.Log.Trim(ctx, "log", 31, 100)
		}, meter.Reading{Requests: requests{"dynamodb": 43}, WriteUnits: 210, ReadUnits: 19}},
		{"a list is a put, and a delete is free", func(s store.Stores) {
			_ = s.Blobs.Put(ctx, "b", make([]byte, 1<<20))
			_, _ = s.Blobs.GetRange(ctx, "b", 0, 1)
			_, _ = s.Blobs.List(ctx, "", "", 10)
			_ = s.Blobs.Delete(ctx, make([]string, 1001))
		}, meter.Reading{Requests: requests{"s3": 5}, S3Puts: 2, S3Gets: 1}},
		{"messages go ten at a time", func(s store.Stores) {
			_ = s.Side.Send(ctx, slices.Repeat([]string{"m"}, 21), 0)
			_, _ = s.Side.Receive(ctx, 10)
			_, _ = s.Side.Receive(ctx, 100)
			_ = s.Side.Delete(ctx, nil)
		}, meter.Reading{Requests: requests{"sqs": 7}, SQSUnits: 7}},
		{"large messages are billed by 64 KB", func(s store.Stores) {
			_ = s.Side.Send(ctx, slices.Repeat([]string{strings.Repeat("m", 130<<10)}, 2), 0)
		}, meter.Reading{Requests: requests{"sqs": 2}, SQSUnits: 6}},
	} {
		m := meter.New()
		c.calls(m.Stores(memory.New(time.Now).Stores()))
		if got := m.Reading(); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestDollars(t *testing.T) {
	m := meter.New()
	m.Invoked(1499*time.Millisecond+time.Microsecond, 2048)
	if got := m.Reading(); got.GBSeconds != 3 || got.Requests[meter.Lambda] != 1 {
		t.Errorf("got %+v, want one invocation of 3 GB-seconds", got)
	}
	millionOfEach := meter.Reading{Requests: requests{meter.Lambda: 1e6}, WriteUnits: 1e6, ReadUnits: 1e6, S3Puts: 1e6, S3Gets: 1e6, SQSUnits: 1e6, GBSeconds: 1e6}
	if got, want := millionOfEach.USD(), 0.20+0.625+0.125+5+0.40+0.40+13.3334; math.Abs(got-want) > 1e-9 {
		t.Errorf("got $%v, want $%v", got, want)
	}
}
