// Package journal is a table sink kept in a blob store. It is how `tidemark run` keeps its result beside its state.
//
// Each batch becomes one sorted page. The table is the merge of its pages, in which a row's newest revision wins,
// so pages can be written twice, in any order, and merged by anyone at any time.
package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/tidemark-stream/tidemark/shared/internal/change"
	"github.com/tidemark-stream/tidemark/shared/internal/store"
)

// fanIn pages of one tier are merged into one of the next.
const fanIn = 16

// Table is safe for concurrent use.
type Table struct {
	blobs store.Blobs

	mu      sync.Mutex
	written int // pages since this instance last looked for some to merge

	staging sync.Mutex
	staged  map[string][][]byte // pages by prefix
}

var _ change.Table = (*Table)(nil)

// New returns the table in a store.
func New(blobs store.Blobs) *Table {
	return &Table{blobs: blobs, written: fanIn, staged: map[string][][]byte{}}
}

// prefixOf starts with a character that no pipeline's name does, and so stays clear of the state.
func prefixOf(pipeline string, generation int) string {
	return fmt.Sprintf("_results/%s/%d/", pipeline, generation)
}

// Write stores the batch as a page.
func (t *Table) Write(ctx context.Context, batch *change.Batch) ([]change.Refusal, error) {
	if len(batch.Changes) == 0 {
		return nil, nil
	}
	return nil, t.add(ctx, prefixOf(batch.Pipeline, batch.Generation), pageOf(batch))
}

func (t *Table) add(ctx context.Context, prefix string, page []byte) error {
	if err := t.put(ctx, prefix, 0, page); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.written++; t.written < fanIn {
		return nil
	}
	t.written = 0
	return t.tidy(ctx, prefix)
}

// put names a page by its tier and its checksum.
func (t *Table) put(ctx context.Context, prefix string, tier int, page []byte) error {
	if err := t.blobs.Put(ctx, tierPrefix(prefix, tier)+checksum(page), page); err != nil {
		return fmt.Errorf("store results: %w", err)
	}
	return nil
}

func tierPrefix(prefix string, tier int) string { return fmt.Sprintf("%s%02d-", prefix, tier) }

func checksum(page []byte) string { return fmt.Sprintf("%x", xxh3.Hash128(page).Bytes()) }

// tidy merges the tiers that are full.
func (t *Table) tidy(ctx context.Context, prefix string) error {
	for tier := 0; ; tier++ {
		names, err := t.list(ctx, tierPrefix(prefix, tier))
		if err != nil || len(names) < fanIn {
			return err
		}
		pages, err := t.fetch(ctx, names)
		if errors.Is(err, store.ErrNotFound) {
			return nil // another writer has merged them
		}
		if err != nil {
			return err
		}
		page, err := merged(pages)
		if err != nil {
			return err
		}
		if err := t.put(ctx, prefix, tier+1, page); err != nil {
			return err
		}
		if err := t.blobs.Delete(ctx, names); err != nil {
			return fmt.Errorf("delete merged results: %w", err)
		}
	}
}

// Rows visits the current rows in order of time.
func (t *Table) Rows(ctx context.Context, pipeline string, generation int, visit func(change.Current) error) error {
	pages, err := t.snapshot(ctx, prefixOf(pipeline, generation))
	if err != nil {
		return err
	}
	return merge(pages, func(row change.Current) error {
		if len(row.JSON) == 0 {
			return nil
		}
		return visit(row)
	})
}

// snapshot fetches every page. A listing that overlaps a merge can miss both the old pages and the new one,
// so it lists until it finds no page that it has not fetched.
func (t *Table) snapshot(ctx context.Context, prefix string) ([][]byte, error) {
	var pages [][]byte
	known := map[string]bool{}
	for {
		names, err := t.list(ctx, prefix)
		if err != nil {
			return nil, err
		}
		if names = slices.DeleteFunc(names, func(name string) bool { return known[name] }); len(names) == 0 {
			return pages, nil
		}
		more, err := t.fetch(ctx, names)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		pages = append(pages, more...)
		for _, name := range names {
			known[name] = true
		}
	}
}

func (t *Table) list(ctx context.Context, prefix string) ([]string, error) {
	const limit = 1000
	var names []string
	for after := ""; ; after = names[len(names)-1] {
		more, err := t.blobs.List(ctx, prefix, after, limit)
		if err != nil {
			return nil, fmt.Errorf("list results: %w", err)
		}
		if names = append(names, more...); len(more) < limit {
			return names, nil
		}
	}
}

func (t *Table) fetch(ctx context.Context, names []string) ([][]byte, error) {
	pages := make([][]byte, len(names))
	for i, name := range names {
		page, err := t.blobs.Get(ctx, name)
		if err == nil && !strings.HasSuffix(name, checksum(page)) {
			err = errDamaged
		}
		if err != nil {
			return nil, fmt.Errorf("read results %s: %w", name, err)
		}
		pages[i] = page
	}
	return pages, nil
}
