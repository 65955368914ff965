//go:build services

package stack

import (
	"encoding/json"
	"fmt"
	"io"
	"math/big"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/tidemark-stream/tidemark/localstack/cloud"
)

const byType = `name: %[1]s
sources:
  events:
    from: kinesis://%[1]s
    schema: user_id STRING, event_type STRING, timestamp TIMESTAMP, amount DOUBLE
    event_time: timestamp
    watermark: 10 minutes
query: |
  SELECT window.start, window.end, event_type, count(*) AS event_count, sum(amount) AS total_amount
  FROM events
  GROUP BY window(timestamp, '5 minutes', '1 minute'), event_type
output: update
`

// BenchmarkArrivalToDelivery sends a second of events for each iteration, 2,000 of them on two shards, to a stack with
// the template's defaults. It times each event from before it is sent until all five of its rows hold it.
//
//	go test -tags services -run '^$' -bench . -benchtime 180x ./integration/stack
func BenchmarkArrivalToDelivery(b *testing.B) {
	const puts, perPut = 10, 200
	name, timer := uniqueName(), &deliveries{rows: map[rowOfShard]*awaited{}}
	d := deploy(b, name, fmt.Sprintf(byType, name), func(config *cloud.Config) {
		config.Parameters["T"+name[1:]+"Shards"], config.Observe, config.Log = "2", timer.observe, io.Discard
	})
	client := kinesis.NewFromConfig(cloud.AWS(d.endpoint, "test"))
	hashKeys := [2]string{"0", new(big.Int).Lsh(big.NewInt(3), 126).String()}
	kinds := []string{"view", "click", "search", "cart", "purchase", "refund", "login", "logout"}
	random := rand.New(rand.NewPCG(1, 0))

	began, sent := time.Now(), 0
	for b.Loop() {
		for range puts {
			time.Sleep(time.Until(began.Add(time.Duration(sent/perPut) * time.Second / puts)))
			now := time.Now()
			entries := make([]types.PutRecordsRequestEntry, perPut)
			for i := range entries {
				behind := random.Int64N(2000)
				if random.IntN(100) == 0 {
					behind = 120_000 + random.Int64N(180_000)
				}
				shard, kind, at := i%2, kinds[random.IntN(len(kinds))], now.Add(-time.Duration(behind)*time.Millisecond).UTC().Truncate(time.Millisecond)
				timer.expect(now, shard, kind, at)
				record := fmt.Appendf(nil, `{"user_id":"user-%d","event_type":%q,"timestamp":%q,"amount":%d}`, random.IntN(1e6), kind, at.Format(time.RFC3339Nano), shard)
				entries[i] = types.PutRecordsRequestEntry{Data: record, PartitionKey: aws.String("k"), ExplicitHashKey: &hashKeys[shard]}
			}
			_, err := client.PutRecords(b.Context(), &kinesis.PutRecordsInput{StreamName: &name, Records: entries})
			must(b, err)
			sent += perPut
		}
	}
	b.ReportMetric(float64(sent)/time.Since(began).Seconds(), "events/s")

	var latencies []time.Duration
	d.await(func() error {
		if latencies = timer.sorted(); len(latencies) != sent {
			return fmt.Errorf("%d of %d events were delivered", len(latencies), sent)
		}
		return nil
	})
	b.ReportMetric(latencies[sent/2].Seconds(), "p50-s")
	b.ReportMetric(latencies[sent*99/100].Seconds(), "p99-s")
	b.ReportMetric(latencies[sent-1].Seconds(), "max-s")
}

// deliveries tells from a row which events it holds. An event's amount is its shard, 0 or 1, so the row's count and
// sum give how many have come from each, and a shard's events come in order.
type deliveries struct {
	mu        sync.Mutex
	rows      map[rowOfShard]*awaited
	latencies []time.Duration
}

type rowOfShard struct {
	start int64
	kind  string
	shard int
}

type awaited struct {
	events    []*inFlight
	delivered int
}

type inFlight struct {
	sent time.Time
	rows int // that do not hold it yet
}

func (d *deliveries) expect(sent time.Time, shard int, kind string, at time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	e := &inFlight{sent, 5}
	for back := range int64(e.rows) {
		key := rowOfShard{at.Truncate(time.Minute).Unix() - 60*back, kind, shard}
		if d.rows[key] == nil {
			d.rows[key] = new(awaited)
		}
		d.rows[key].events = append(d.rows[key].events, e)
	}
}

func (d *deliveries) observe(r cloud.Request) {
	type number struct {
		N int `json:",string"`
	}
	var put struct {
		Item struct {
			Row struct {
				M struct {
					Start struct{ S time.Time }
					Kind  struct{ S string } `json:"event_type"`
					Count number             `json:"event_count"`
					Sum   number             `json:"total_amount"`
				}
			}
		}
	}
	if r.Action != "dynamodb:PutItem" || json.Unmarshal(r.Body, &put) != nil {
		return
	}
	row, now := put.Item.Row.M, time.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	for shard, held := range [2]int{row.Count.N - row.Sum.N, row.Sum.N} {
		for a := d.rows[rowOfShard{row.Start.S.Unix(), row.Kind.S, shard}]; a != nil && a.delivered < held; a.delivered++ {
			e := a.events[a.delivered]
			if e.rows--; e.rows == 0 {
				d.latencies = append(d.latencies, now.Sub(e.sent))
			}
		}
	}
}

func (d *deliveries) sorted() []time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Sorted(slices.Values(d.latencies))
}
