package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var queryBlock = regexp.MustCompile(`(?m)^query: \|\n((?:  .*\n)+)`)

// A source that is split in two and united again must still give Spark's answer.
func TestAUnionOfHalvesIsTheWhole(t *testing.T) {
	const halves = `WITH events AS (SELECT * FROM events WHERE pmod(hash(_position), 2) = 0
		UNION ALL SELECT * FROM events WHERE pmod(hash(_position), 2) = 1) `
	for _, name := range []string{"windows/sliding-append", "sessions/late-traffic", "joins/full-outer", "joins/table-left"} {
		conform(t, name, func(w *workspace) []string {
			text, err := os.ReadFile(filepath.Join(conformance, name, "pipeline.yaml"))
			w.must(err)
			query := queryBlock.FindSubmatch(text)
			if query == nil || !strings.Contains(string(query[1]), "FROM events") {
				w.Fatalf("the query of %s does not read events", name)
			}
			return []string{"--set", "query=" + halves + string(query[1])}
		})
	}
}

func TestAWindowOverTwoSourcesClosesAndIsCorrected(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("p.yaml",
		"sources:",
		"  orders: {schema: 'at TIMESTAMP, amount INT', event_time: at, watermark: 0 seconds}",
		"  refunds: {schema: 'amount INT, given BIGINT', event_time: given, watermark: 0 seconds}",
		"query: |",
		"  SELECT minute(window.start) AS minute, sum(amount) AS net",
		"  FROM (SELECT at, amount FROM orders UNION ALL SELECT timestamp_seconds(given), -amount FROM refunds)",
		"  GROUP BY window(at, '1 minute')",
		"output: append")
	at := func(column string, second, amount int) string {
		return fmt.Sprintf(`{%q:%d,"amount":%d}`, column, 1704067200+second, amount)
	}
	w.write("orders/1.jsonl", at("at", 1, 100), at("at", 130, 10))
	w.write("refunds/2.jsonl", at("given", 2, 1), at("given", 70, 2))
	w.write("refunds/3.jsonl", at("given", 3, 4))
	run := strings.Fields("run p.yaml --input orders=orders --input refunds=refunds --lockstep --keep-open --report report.json")
	w.try(run...).exits(2).says("make `event_time` and the window agree")
	w.tidemark(append(run, "--set", "output=update")...).says("warning: no window will close", "window agree")

	// The slower source holds the second minute open.
	w.tidemark(append(run, "--set", "sources.refunds.event_time=timestamp_seconds(given)")...).prints(`{"minute":0,"net":95}`)
	if r := w.report(); r.Late != 1 || r.Corrections != 1 {
		t.Errorf("%+v", r)
	}
}
