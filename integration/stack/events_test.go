//go:build services

package stack

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// pipelineText takes a name and a stream. Counting distinct users makes some segments large enough for S3.
const pipelineText = `name: %s
sources:
  events:
    from: %s
    schema: user_id STRING, event_type STRING, timestamp TIMESTAMP, cents BIGINT
    event_time: timestamp
    watermark: 1 minute
    idle: 3 seconds
query: |
  SELECT window.start, event_type, count(*) AS events, sum(cents) AS cents, count(DISTINCT user_id) AS users
  FROM events
  GROUP BY window(timestamp, '4 minutes', '2 minutes'), event_type
output: update
buckets: 2
sinks:
  - dynamodb: {}
`

type event struct {
	User  string    `json:"user_id"`
	Type  string    `json:"event_type"`
	Time  time.Time `json:"timestamp"`
	Cents int64     `json:"cents"`
}

// wave returns the nth five minutes of events. One in twenty is up to a quarter of an hour behind, and so mostly late.
func wave(n int) []event {
	const count, span = 1500, 5 * time.Minute
	random := rand.New(rand.NewPCG(uint64(n), 0))
	start := time.Date(2024, 3, 2, 10, 0, 0, 0, time.UTC).Add(time.Duration(n) * span)
	events := make([]event, count)
	for i := range events {
		behind := random.Int64N(2000)
		if random.IntN(20) == 0 {
			behind = random.Int64N(900_000)
		}
		events[i] = event{
			User:  fmt.Sprintf("%016x", rand.NewPCG(random.Uint64N(3000), 1).Uint64()),
			Type:  []string{"view", "cart", "purchase", `it's "流"`}[random.IntN(4)],
			Time:  start.Add(time.Duration(i)*span/count - time.Duration(behind)*time.Millisecond),
			Cents: random.Int64N(1 << 50),
		}
	}
	return events
}

type row struct {
	Start  string `json:"start"`
	Type   string `json:"event_type"`
	Events int    `json:"events"`
	Cents  int64  `json:"cents"`
	Users  int    `json:"users"`
}

// batchAnswer computes the query over all the events at once. It counts each row, so that one stored twice differs.
func batchAnswer(events []event) map[row]int {
	groups := map[row][]event{}
	for _, e := range events {
		last := e.Time.Truncate(2 * time.Minute)
		for _, start := range []time.Time{last, last.Add(-2 * time.Minute)} {
			key := row{Start: start.Format(time.RFC3339), Type: e.Type}
			groups[key] = append(groups[key], e)
		}
	}
	answer := map[row]int{}
	for r, members := range groups {
		users := map[string]bool{}
		for _, e := range members {
			r.Cents += e.Cents
			users[e.User] = true
		}
		r.Events, r.Users = len(members), len(users)
		answer[r]++
	}
	return answer
}
