package cli

import (
	"context"
	"slices"

	"github.com/tidemark-stream/tidemark/shared/internal/engine"
	"github.com/tidemark-stream/tidemark/shared/internal/pipeline"
	"github.com/tidemark-stream/tidemark/shared/internal/plan"
	"github.com/tidemark-stream/tidemark/shared/internal/record"
)

// isBackfill reports whether the run adds history to a pipeline that lives on without it:
// the user says so, or gives files to a stack that is deployed or that a stream feeds.
func (a *app) isBackfill(ctx context.Context, f *runFlags, h *home, p, stored *pipeline.Pipeline, given inputs) (bool, error) {
	onlyFiles := len(given) > 0 && !slices.ContainsFunc(given, (*inputSpec).isStream)
	switch {
	case f.backfill && !onlyFiles:
		return false, usagef("--backfill loads files: give each with --input, and no stream")
	case f.backfill || onlyFiles && h.deployed():
		return true, nil
	case !onlyFiles || h.stack == "" || stored == nil || stored.Generation != p.Generation:
		return false, nil
	}
	live, err := a.checkAnywhere(stored)
	if err != nil {
		return false, err
	}
	e, err := engine.New(engine.Config{Plan: live, Stores: h.stores})
	if err != nil {
		return false, err
	}
	status, err := e.Inspect(ctx)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(status.Partitions, func(p engine.PartitionStatus) bool {
		return p.Kind == record.Kinesis || p.Kind == record.Kafka
	}), nil
}

func (a *app) announceBackfill(compiled *plan.Plan, stored *pipeline.Pipeline) {
	a.stderr.printf("Loading history into %s: it closes no window, and corrects those that have closed.", compiled.Pipeline.Name)
	if stored == nil {
		return
	}
	if live, err := a.checkAnywhere(stored); err == nil {
		if changes := plan.Diff(live, compiled); len(changes) > 0 {
			a.stderr.warnf("%s differs from the pipeline that runs there, in %s; the first: %s",
				compiled.Pipeline.File, counted(len(changes), "way"), changes[0].Text)
		}
	}
}
