//go:build services

package stack

import (
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"math"
	"math/big"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/tidemark-stream/tidemark/bench/workload"
	"github.com/tidemark-stream/tidemark/localstack/cloud"
)

// byType is the benchmarks' workload, as a pipeline that reads the stream of its own name and updates a table.
func byType(name string) string {
	return strings.NewReplacer("name: by-type", "name: "+name, "  events:\n", "  events:\n    from: kinesis://"+name+"\n",
		"output: append", "output: update\nsinks: [dynamodb]").Replace(string(workload.ByType.Pipeline))
}

// BenchmarkArrivalToDelivery sends a second of events for each iteration, 2,000 of them on two shards, to a stack with
// the template's defaults. It times each event from before it is sent until all five of its rows hold it.
//
//	go test -tags services -run '^$' -bench Arrival -benchtime 180x ./integration/stack
func BenchmarkArrivalToDelivery(b *testing.B) {
	const puts, perPut = 10, 200
	name, timer := uniqueName(), &deliveries{rows: map[rowOfShard]*awaited{}}
	d := deploy(b, name, byType(name), func(config *cloud.Config) {
		config.Parameters["T"+name[1:]+"Shards"], config.Observe, config.Log = "2", timer.observe, io.Discard
	})
	client := kinesis.NewFromConfig(cloud.AWS(d.endpoint, "test"))
	hashKeys := [2]string{"0", new(big.Int).Lsh(big.NewInt(3), 126).String()}
	traffic, stop := iter.Pull(workload.Standard(math.MaxInt32).All())
	defer stop()

	began, sent := time.Now(), 0
	for b.Loop() {
		for range puts {
			time.Sleep(time.Until(began.Add(time.Duration(sent/perPut) * time.Second / puts)))
			now := time.Now()
			entries := make([]types.PutRecordsRequestEntry, perPut)
			for i := range entries {
				r, _ := traffic()
				for r.Source() != workload.Events {
					r, _ = traffic()
				}
				shard := i % 2
				r.Time, r.Cents = now.UnixMilli()-(r.Arrival-r.Time), int32(100*shard)
				timer.expect(now, shard, workload.Types[r.Type], time.UnixMilli(r.Time))
				entries[i] = types.PutRecordsRequestEntry{Data: r.AppendJSON(nil), PartitionKey: aws.String("k"), ExplicitHashKey: &hashKeys[shard]}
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
		N float64 `json:",string"`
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
	for shard, held := range [2]int{int(row.Count.N - row.Sum.N), int(row.Sum.N)} {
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
