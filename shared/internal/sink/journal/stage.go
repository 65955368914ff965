package journal

import (
	"context"

	"github.com/tidemark-stream/tidemark/shared/internal/change"
)

// Stage keeps a batch in memory until Flush. The continuous trigger publishes record by record,
// and cannot wait for a disk each time.
func (t *Table) Stage(batch *change.Batch) {
	prefix, page := prefixOf(batch.Pipeline, batch.Generation), pageOf(batch)
	t.staging.Lock()
	defer t.staging.Unlock()
	t.staged[prefix] = append(t.staged[prefix], page)
}

// Flush stores all that has been staged.
func (t *Table) Flush(ctx context.Context) error {
	t.staging.Lock()
	defer t.staging.Unlock()
	for prefix, pages := range t.staged {
		page, err := merged(pages)
		if err != nil {
			return err
		}
		if err := t.add(ctx, prefix, page); err != nil {
			return err
		}
		delete(t.staged, prefix)
	}
	return nil
}
