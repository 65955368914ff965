package engine

import (
	"context"
	"fmt"
	"math"

	"github.com/tidemark-stream/tidemark/shared/internal/store"
)

// Erase deletes the state and the dead letters of the plan's generation, or returns store.ErrNotFound if it never ran.
// The control log stays, and first records the erasure, so that no step takes what is left for a new pipeline.
// After a failure, call again.
func (e *Engine) Erase(ctx context.Context) error {
	ro, err := e.decide(ctx, func(ro *roster) (*decision, error) {
		switch {
		case len(ro.deployments) == 0:
			return nil, store.ErrNotFound
		case ro.erased:
			return nil, nil
		}
		return &decision{erase: true}, nil
	})
	if err != nil {
		return err
	}
	var logs []journal
	for n := range ro.members {
		logs = append(logs, e.segments(n))
	}
	for era, count := range ro.eras {
		for _, b := range e.bucketsOf(era, count) {
			logs = append(logs, b.epochs(), b.corrections(), b.snapshots())
		}
	}
	err = e.each(ctx, len(logs), func(ctx context.Context, i int) error {
		const page = 1000
		for {
			if n, err := e.cfg.Stores.Log.Trim(ctx, logs[i].log(), math.MaxInt64, page); err != nil || n < page {
				return err
			}
		}
	})
	if err != nil {
		return err
	}
	return e.eachBlob(ctx, e.scope+"/", func(names []string) (bool, error) { return false, e.cfg.Stores.Blobs.Delete(ctx, names) })
}

func (e *Engine) checkErased(ro *roster) error {
	if !ro.erased {
		return nil
	}
	p := e.cfg.Plan.Pipeline
	return fmt.Errorf("%w: generation %d of %s has been erased, and its number cannot be used again: raise `generation`", ErrRefused, p.Generation, p.Name)
}
