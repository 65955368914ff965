package integration

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

// countsPipeline counts and sums events in windows of ten seconds.
const countsPipeline = `name: counts
sources:
  events:
    schema: k STRING, ts TIMESTAMP, v BIGINT
    event_time: ts
    watermark: 5 seconds
query: |
  SELECT window.start, k, count(*) AS n, sum(v) AS total
  FROM events
  GROUP BY window(ts, '10 seconds'), k`

// newCounts returns a workspace with countsPipeline in p.yaml.
func newCounts(w *workspace) *workspace {
	w.write("p.yaml", countsPipeline)
	return w
}

func stamp(second int) string {
	return time.Date(2024, 1, 1, 0, 0, second, 0, time.UTC).Format(time.RFC3339)
}

func event(key string, second, v int) string {
	return fmt.Sprintf(`{"k":%q,"ts":%q,"v":%d}`, key, stamp(second), v)
}

func row(start int, key string, n, total int) string {
	return fmt.Sprintf(`{"start":%q,"k":%q,"n":%d,"total":%d}`, stamp(start), key, n, total)
}

// traffic returns events, of which one in twenty comes up to two minutes late, and the batch answer of countsPipeline.
func traffic(n int) (events, answer []string) {
	type group struct {
		start int
		key   string
	}
	counts, totals := map[group]int{}, map[group]int{}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range n {
		second, key, v := i/20, fmt.Sprint("key", random.IntN(7)), random.IntN(1000)
		if random.IntN(20) == 0 {
			second = max(second-random.IntN(120), 0)
		}
		events = append(events, event(key, second, v))
		counts[group{second / 10 * 10, key}]++
		totals[group{second / 10 * 10, key}] += v
	}
	for g := range maps.Keys(counts) {
		answer = append(answer, row(g.start, g.key, counts[g], totals[g]))
	}
	slices.Sort(answer)
	return events, answer
}
