package main

import (
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/bench/workload"
)

// Each row checks its own answers, so this fails on a wrong one. It does not look at the figures.
func TestTheRowsRun(t *testing.T) {
	t.Setenv(servicesVariable, "")
	data := t.TempDir()
	if err := workload.Folder(data).Write(workload.Traffic{Events: 5000, Rate: 2, Users: 200}.All()); err != nil {
		t.Fatal(err)
	}
	var table, log strings.Builder
	if err := run(t.Context(), []string{"-events", "2000", "-runs", "1", "-data", data}, &table, &log); err != nil {
		t.Fatalf("%v\n%s", err, &table)
	}
	if lines := strings.Count(table.String(), "\n") - 2; lines < len(rows) {
		t.Errorf("%d rows printed %d lines:\n%s", len(rows), lines, &table)
	}
}
