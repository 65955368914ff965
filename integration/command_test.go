package integration

import (
	"fmt"
	"net"
	"strings"
	"testing"
)

func TestBadCallsExitWith2(t *testing.T) {
	w := newCounts(newWorkspace(t))
	w.write("in.jsonl", event("a", 1, 1))
	w.write("key.yaml", strings.Replace(countsPipeline, "watermark:", "watermrak:", 1))
	w.write("column.yaml", strings.Replace(countsPipeline, "GROUP BY window(ts", "GROUP BY window(tss", 1))
	w.write("function.yaml", strings.Replace(countsPipeline, "count(*)", "cuont(k)", 1))
	for call, says := range map[string][]string{
		"run key.yaml --input in.jsonl":                       {"key.yaml:6:5:", `"watermark"`, "^"},
		"run column.yaml --input in.jsonl":                    {"column.yaml:10:19:", `"ts"`},
		"run function.yaml --input in.jsonl":                  {"function.yaml:8:27:", `"count"`},
		"run p.yaml --input in.jsonl --set late.polcy=drop":   {`"policy"`},
		"run missing.yaml":                                    {"missing.yaml"},
		"run":                                                 {"an argument is missing"},
		"run p.yaml":                                          {"source events has no input"},
		"run p.yaml --input a.csv b.csv":                      {`unexpected argument "b.csv"`, "give their folder"},
		"run p.yaml in.jsonl":                                 {`unexpected argument "in.jsonl"`},
		"run p.yaml --input missing.jsonl":                    {"no such file"},
		"run p.yaml --input evnts=in.jsonl":                   {`did you mean "events"`},
		"run p.yaml --input in.jsonl --input ./in.jsonl":      {"given twice"},
		"run p.yaml --input ftp://host/file":                  {"unknown scheme"},
		"run p.yaml --inptu in.jsonl":                         {"did you mean --input"},
		"run p.yaml --input in.jsonl --format json":           {`"jsonl"`},
		"run p.yaml --input in.jsonl --batch-size 0":          {"--batch-size"},
		"run p.yaml --input in.jsonl --shards -1":             {"--shards"},
		"run p.yaml --input in.jsonl --state s --stack t":     {"not both"},
		"run p.yaml --input in.jsonl --redis redis://nowhere": {"give --stack"},
		"run p.yaml --input in.jsonl --routed late.jsonl":     {"late.policy=route"},
		"run p.yaml --input in.jsonl --report no/report.json": {"--report"},
		"estimate p.yaml --keys 5":                            {"source events has no rate", "--rate"},
		"estimate p.yaml --rate 5":                            {"number of keys", "--keys"},
		"estimate p.yaml --rate NaN --keys 5":                 {"positive number"},
		"estimate p.yaml --rate evnts=5 --keys 5":             {"only events"},
		"pause": {"--state DIR"},
		"rnu":   {"unknown command", "run"},
	} {
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			here := *w
			here.T = t
			here.try(strings.Fields(call)...).exits(2).prints().says(says...)
		})
	}
}

func TestEstimate(t *testing.T) {
	t.Parallel()
	w := newCounts(newWorkspace(t))
	w.tidemark("estimate", "p.yaml", "--rate", "events=2.5k", "--rate", "7", "--keys", "1M").shows("2,500 events a second", "shards: 3", "Managed Flink")
	w.tidemark("estimate", "p.yaml", "--rate", "7", "--keys", "1M", "--json").shows(`"events_per_second": 7,`)
}

func TestFormats(t *testing.T) {
	t.Parallel()
	w := newCounts(newWorkspace(t))
	w.write("day=1/in.jsonl", event("a,\"b\"", 1, 100), `{"k":"\u001b[2J","ts":1704067202}`, event("a", 12, 2))
	run := strings.Fields("run p.yaml --input day=1 --format")
	w.tidemark(append(run, "csv")...).prints(
		"start,k,n,total",
		"2024-01-01T00:00:00Z,\x1b[2J,1,",
		`2024-01-01T00:00:00Z,"a,""b""",1,100`,
		"2024-01-01T00:00:10Z,a,1,2")
	w.tidemark(append(run, "table")...).prints(
		"start                 k        n  total",
		"────────────────────  ───────  ─  ─────",
		`2024-01-01T00:00:00Z  \x1b[2J  1   NULL`,
		`2024-01-01T00:00:00Z  a,"b"    1    100`,
		"2024-01-01T00:00:10Z  a        1      2")
	w.tidemark(append(run, "csv", "--changes")...).shows("op,timing,id,revision,start,k,n,total\nupsert,")
	w.tidemark(append(run, "none", "--report", "report.json")...).prints()
	if r := w.report(); r.Events != 3 || r.Changes < 3 || r.Requests["dynamodb"] == 0 || r.CostUSD <= 0 {
		t.Errorf("report %+v", r)
	}
}

func TestChaosChangesNoResult(t *testing.T) {
	events, answer := traffic(3000)
	for seed, more := range []string{"", "--set buckets=3", "--shards 2 --set output=append", "--lockstep", "--set trigger=continuous", "--set output=final"} {
		t.Run(more, func(t *testing.T) {
			t.Parallel()
			w := newCounts(newWorkspace(t))
			w.write("in.jsonl", events...)
			w.tidemark(strings.Fields(fmt.Sprintf("run p.yaml --input in.jsonl --batch-size 30 --report report.json --chaos %d %s", seed, more))...).prints(answer...)
			if r := w.report(); r.Events != len(events) || r.FaultsInjected < len(events)/30/5 || r.StateBytes == 0 {
				t.Errorf("report %+v", r)
			}
		})
	}
}

func TestChaosSparesNoShortRun(t *testing.T) {
	t.Parallel()
	w := newCounts(newWorkspace(t))
	w.write("in.jsonl", event("a", 1, 1), event("a", 2, 2))
	for seed := range 8 {
		for _, more := range []string{"", "--set trigger=continuous", "--set trigger=continuous --lockstep"} {
			w.tidemark(strings.Fields(fmt.Sprintf("run p.yaml --input in.jsonl --report report.json --chaos %d %s", seed, more))...).prints(row(0, "a", 2, 3))
			if w.report().FaultsInjected == 0 {
				t.Errorf("--chaos %d %s injected no fault", seed, more)
			}
		}
	}
}

func TestLockstepRepeats(t *testing.T) {
	t.Parallel()
	w := newCounts(newWorkspace(t))
	events, _ := traffic(2000)
	w.write("in.jsonl", events...)
	run := strings.Fields("run p.yaml --input in.jsonl --lockstep --changes --batch-size 100 --shards 2 --set buckets=2")
	w.tidemark(run...).prints(strings.TrimSuffix(w.tidemark(run...).shows(`"late"`).stdout, "\n"))
}

func TestEveryTriggerGivesTheBatchAnswer(t *testing.T) {
	events, answer := traffic(2000)
	for _, trigger := range []string{"1 hour", "10 milliseconds", "once", "available now", "continuous 10 milliseconds"} {
		t.Run(trigger, func(t *testing.T) {
			t.Parallel()
			w := newCounts(newWorkspace(t))
			w.write("in.jsonl", events...)
			w.tidemark("run", "p.yaml", "--input", "in.jsonl", "--batch-size", "50", "--set", "trigger="+trigger).prints(answer...)
		})
	}
}

func TestASocketIsAnsweredLineByLine(t *testing.T) {
	for _, trigger := range []string{"default", "50 milliseconds", "continuous 1 hour"} {
		t.Run(trigger, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t)
			w.write("p.yaml", "sources: {lines: {format: text}}",
				"query: SELECT word, count(*) AS n FROM (SELECT explode(split(value, ' ')) AS word FROM lines) GROUP BY word")
			server, err := net.Listen("tcp", "127.0.0.1:0")
			w.must(err)
			defer server.Close()
			r := w.start("run", "p.yaml", "--input", "tcp://"+server.Addr().String(), "--changes", "--set", "trigger="+trigger)
			conn, err := server.Accept()
			w.must(err)
			for n := 1; n <= 3; n++ {
				fmt.Fprintln(conn, "ebb and flow")
				r.await(fmt.Sprintf(`{"word":"flow","n":%d}`, n))
			}
			conn.Close()
			r.wait().exits(0).says("3 events")
		})
	}
}

func TestInferAndExplain(t *testing.T) {
	t.Parallel()
	w := newCounts(newWorkspace(t))
	w.write("in.jsonl", event("a", 1, 1))
	w.tidemark("infer", "in.jsonl").prints("k STRING, ts TIMESTAMP, v BIGINT").says("event_time is ts")
	w.tidemark("infer", "p.yaml", "--input", "in.jsonl").prints("k STRING, ts TIMESTAMP, v BIGINT")
	w.tidemark("explain", "p.yaml").shows("ingest", "aggregate")
	w.tidemark("explain", "p.yaml", "--set", "buckets=4", "--against", "p.yaml").shows("keeps state", "buckets")
	w.tidemark("explain", "p.yaml", "--set", "generation=2", "--against", "p.yaml").shows("new state     the generation changes")
	w.write("wider.yaml", strings.Replace(countsPipeline, "10 seconds", "1 minute", 1))
	w.try("explain", "wider.yaml", "--against", "p.yaml").exits(1).shows("BREAKS state", "generation")
}

func TestDemoAndHelp(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.tidemark("demo").shows("watermark 10:01:06", "closed", "skips 8 and takes 6", "CORRECTED", "Every row equals")
	w.tidemark("--version").shows("tidemark version")
	w.tidemark("completion", "bash").shows("complete")
	w.tidemark("__complete", "run", "p.yaml", "--format", "").shows("jsonl")
	general, forTesting, _ := strings.Cut(w.tidemark("run", "--help").shows("Examples:").stdout, "Flags for testing:")
	for _, flag := range []string{"--shards", "--lockstep", "--chaos"} {
		if strings.Contains(general, flag) || !strings.Contains(forTesting, flag) {
			t.Errorf("%s is not under the heading for testing", flag)
		}
	}
}
