package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A conformance case is a pipeline with its input and what Spark 4 answered: final.jsonl as a batch query,
// and streamed.jsonl as Structured Streaming, one file a batch.
type way struct {
	name, answer, flags string
}

var ways = []way{
	{"plain", "final.jsonl", ""},
	{"lockstep", "final.jsonl", "--lockstep"},
	{"sharded", "final.jsonl", "--shards 4 --batch-size 17 --set buckets=3"},
	{"chaos", "final.jsonl", "--shards 3 --batch-size 29 --set buckets=2 --chaos 1"},
	{"streamed", "streamed.jsonl", "--lockstep --keep-open --set late.policy=drop"},
}

const conformance = "testdata/conformance"

func TestConformance(t *testing.T) {
	cases, err := filepath.Glob(filepath.Join(conformance, "*", "*", "case.json"))
	if err != nil || len(cases) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, file := range cases {
		name, _ := filepath.Rel(conformance, filepath.Dir(file))
		conform(t, name, func(*workspace) []string { return nil })
	}
}

func TestConformanceOnDisk(t *testing.T) {
	for _, name := range []string{"windows/sliding-append", "sessions/late-traffic", "joins/full-outer", "sql/dedupe"} {
		conform(t, name, func(*workspace) []string { return []string{"--state", "state"} })
	}
}

// conform runs a case in every way that it has an answer for.
func conform(t *testing.T, name string, moreFlags func(*workspace) []string) {
	dir, err := filepath.Abs(filepath.Join(conformance, name))
	if err != nil {
		t.Fatal(err)
	}
	var spec struct{ Inputs, Columns map[string]string }
	text, err := os.ReadFile(filepath.Join(dir, "case.json"))
	if err := cmp.Or(err, json.Unmarshal(text, &spec)); err != nil {
		t.Fatal(err)
	}
	for _, way := range ways {
		answer, err := os.ReadFile(filepath.Join(dir, way.answer))
		if os.IsNotExist(err) {
			continue
		}
		t.Run(name+"/"+way.name, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t)
			w.must(err)
			args := slices.Concat([]string{"run", filepath.Join(dir, "pipeline.yaml")}, strings.Fields(way.flags), moreFlags(w))
			for _, source := range slices.Sorted(maps.Keys(spec.Inputs)) {
				args = append(args, "--input", source+"="+filepath.Join(dir, spec.Inputs[source]))
			}
			got, want := w.table(w.tidemark(args...).stdout, spec.Columns), w.table(string(answer), spec.Columns)
			for i := range min(len(got), len(want)) {
				if got[i].exact != want[i].exact || !slices.EqualFunc(got[i].doubles, want[i].doubles, near) {
					t.Fatalf("%d rows for %d; the first difference:\n got %s\nwant %s", len(got), len(want), got[i].line, want[i].line)
				}
			}
			if len(got) != len(want) {
				t.Fatalf("%d rows, want %d", len(got), len(want))
			}
		})
	}
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-9*max(math.Abs(a), math.Abs(b), 1) }

// comparableRow is a row split into its doubles, which may be rounded otherwise, and the rest.
type comparableRow struct {
	exact   string
	doubles []float64
	line    string
}

// table reads JSON Lines into an order that depends on the values alone.
func (w *workspace) table(text string, types map[string]string) []comparableRow {
	w.Helper()
	var rows []comparableRow
	for line := range strings.Lines(text) {
		var columns map[string]any
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.UseNumber()
		w.must(decoder.Decode(&columns))
		row := comparableRow{line: line}
		for _, name := range slices.Sorted(maps.Keys(columns)) {
			if number, ok := columns[name].(json.Number); ok && types[name] == "double" {
				double, err := number.Float64()
				w.must(err)
				row.doubles, columns[name] = append(row.doubles, double), "a double"
			}
		}
		row.exact = canonical(columns)
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b comparableRow) int {
		return cmp.Or(cmp.Compare(a.exact, b.exact), slices.CompareFunc(a.doubles, b.doubles, func(a, b float64) int {
			return cmp.Compare(float32(a), float32(b))
		}))
	})
	return rows
}

// canonical is equal for equal values: 1.50 and 1.5 agree, and 1 and "1" do not.
func canonical(v any) string {
	var parts []string
	switch v := v.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, name+":"+canonical(v[name]))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case []any:
		for _, item := range v {
			parts = append(parts, canonical(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case json.Number:
		exact, _ := new(big.Rat).SetString(string(v))
		return exact.RatString()
	default:
		return fmt.Sprintf("%#v", v)
	}
}
