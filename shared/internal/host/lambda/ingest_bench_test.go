//go:build unix

package lambda

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/shared/internal/engine"
	"github.com/tidemark-stream/tidemark/shared/internal/envelope/envelopetest"
	"github.com/tidemark-stream/tidemark/shared/internal/store/memory"
)

const revenue = `name: revenue
sources:
  events:
    from: kinesis://orders
    schema: user_id STRING, event_type STRING, timestamp TIMESTAMP, amount DOUBLE
    event_time: timestamp
    watermark: 10 minutes
query: |
  SELECT window.start, window.end, %[1]s, count(*) AS event_count, sum(amount) AS total_amount
  FROM events GROUP BY window(timestamp, '5 minutes', '1 minute'), %[1]s
`

// orders returns Kinesis events of one shard, at 1,000 records a second. One record in a hundred is minutes behind.
func orders(events, each int) (all [][]byte) {
	kinds := []string{"view", "click", "search", "cart", "purchase", "refund", "login", "logout"}
	random := rand.New(rand.NewPCG(1, 0))
	records := make([]envelopetest.Record, each)
	for e := range events {
		for i := range records {
			offset, behind := e*each+i, random.Int64N(2000)
			if random.IntN(100) == 0 {
				behind = 120_000 + random.Int64N(180_000)
			}
			arrival := time.UnixMilli(origin*1000 + int64(offset)).UTC()
			records[i] = envelopetest.Record{Offset: offset, Arrival: arrival, Data: fmt.Sprintf(
				`{"user_id":"user-%d","event_type":%q,"timestamp":%q,"amount":%v}`, random.IntN(1e6), kinds[random.IntN(len(kinds))],
				arrival.Add(-time.Duration(behind)*time.Millisecond).Format("2006-01-02T15:04:05.000Z"), float64(random.IntN(50_000))/100)}
		}
		all = append(all, envelopetest.Kinesis("orders", records...))
	}
	return all
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkIngest feeds the handler Kinesis events of 10,000 records, from their JSON to a segment in a store in memory.
// The rate is by the CPU time of the whole process, so it includes the garbage collector's.
func BenchmarkIngest(b *testing.B) {
	const each = 10_000
	events := orders(16, each)
	for _, c := range []struct{ name, key string }{{"by-type", "event_type"}, {"by-user", "user_id"}} {
		b.Run(c.name, func(b *testing.B) {
			compiled := compile(b, fmt.Sprintf(revenue, c.key))
			var h *Handler
			var err error
			fed, began := 0, cpuTime(b)
			for b.Loop() {
				if fed%len(events) == 0 { // on the same state, the events would be repeats
					h, err = New(Ingest, Config{Config: engine.Config{Plan: compiled, Stores: memory.New(time.Now).Stores()}})
					must(b, err)
				}
				_, err = h.Invoke(b.Context(), events[fed%len(events)])
				must(b, err)
				fed++
			}
			b.ReportMetric(float64(fed*each)/(cpuTime(b)-began).Seconds(), "events/cpu-s")
			status, err := h.engine.Inspect(b.Context())
			if must(b, err); status.Partitions[0].Cursor.Records != uint64(((fed-1)%len(events)+1)*each) {
				b.Fatalf("the cursor is at %+v", status.Partitions[0].Cursor)
			}
		})
	}
}
