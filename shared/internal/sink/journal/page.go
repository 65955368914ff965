package journal

import (
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/tidemark-stream/tidemark/shared/internal/change"
	"github.com/tidemark-stream/tidemark/shared/internal/wire"
)

// A page is a version byte, then blocks, each a length and S2-compressed rows. Rows are in order of time and id,
// and one with no JSON is a tombstone. A merge holds one block of each page uncompressed.
const (
	version   = 1
	blockSize = 64 << 10
)

var errDamaged = fmt.Errorf("a page of results: %w", wire.ErrCorrupt)

// order puts the newest revision of a row first.
func order(a, b *change.Current) int {
	if a.Time != b.Time {
		return cmp.Compare(a.Time, b.Time)
	}
	return cmp.Or(bytes.Compare(a.ID[:], b.ID[:]), cmp.Compare(b.Revision, a.Revision))
}

func pageOf(batch *change.Batch) []byte {
	type entry struct {
		change.Current
		from *change.Change
	}
	entries := make([]*entry, len(batch.Changes))
	backing := make([]entry, len(batch.Changes))
	for i := range batch.Changes {
		c := &batch.Changes[i]
		backing[i] = entry{change.Current{ID: c.ID, Revision: c.Revision, Timing: c.Timing, Time: c.Time}, c}
		entries[i] = &backing[i]
	}
	slices.SortFunc(entries, func(a, b *entry) int { return order(&a.Current, &b.Current) })
	encoder := change.NewEncoder(batch.Columns, false)
	var page pageWriter
	var json []byte
	for _, e := range entries {
		if e.from.Op == change.Upsert {
			json = encoder.AppendRow(json[:0], e.from.Row)
			e.JSON = json
		}
		page.add(e.Current)
	}
	return page.finish()
}

type pageWriter struct{ page, block, packed []byte }

func (w *pageWriter) add(row change.Current) {
	b := append(binary.AppendVarint(w.block, row.Time), row.ID[:]...)
	b = binary.AppendUvarint(binary.AppendUvarint(b, row.Revision), uint64(row.Timing))
	if w.block = append(binary.AppendUvarint(b, uint64(len(row.JSON))), row.JSON...); len(w.block) >= blockSize {
		w.flush()
	}
}

func (w *pageWriter) flush() {
	if w.page == nil {
		w.page = []byte{version}
	}
	if len(w.block) > 0 {
		w.packed = s2.Encode(w.packed[:cap(w.packed)], w.block)
		w.page = append(binary.AppendUvarint(w.page, uint64(len(w.packed))), w.packed...)
		w.block = w.block[:0]
	}
}

func (w *pageWriter) finish() []byte {
	w.flush()
	return w.page
}

// pageReader is a place in a page. A row's JSON stays valid for good.
type pageReader struct {
	page, block wire.Reader
	row         change.Current
}

func (r *pageReader) next() (bool, error) {
	if len(r.block.Rest()) == 0 {
		if len(r.page.Rest()) == 0 {
			return false, nil
		}
		block, err := s2.Decode(nil, r.page.Take(r.page.Uint()))
		if err != nil {
			return false, errDamaged
		}
		r.block = wire.NewReader(block)
	}
	r.row.Time = r.block.Int()
	copy(r.row.ID[:], r.block.Take(uint64(len(r.row.ID))))
	r.row.Revision, r.row.Timing = r.block.Uint(), change.Timing(r.block.Uint())
	r.row.JSON = r.block.Take(r.block.Uint())
	return true, r.block.Err()
}

type readers []*pageReader

func (h readers) Len() int           { return len(h) }
func (h readers) Less(i, j int) bool { return order(&h[i].row, &h[j].row) < 0 }
func (h readers) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (*readers) Push(any)            {} // the heap only shrinks
func (h *readers) Pop() any          { *h = (*h)[:len(*h)-1]; return nil }

// merge visits the newest revision of each row, tombstones included.
func merge(pages [][]byte, visit func(change.Current) error) error {
	var open readers
	for _, page := range pages {
		if len(page) == 0 || page[0] != version {
			return fmt.Errorf("a page of results is not of format %d; if a newer tidemark wrote it, upgrade", version)
		}
		r := &pageReader{page: wire.NewReader(page[1:])}
		if ok, err := r.next(); err != nil {
			return err
		} else if ok {
			open = append(open, r)
		}
	}
	heap.Init(&open)
	var last change.ID
	for first := true; len(open) > 0; first = false {
		if row := open[0].row; first || row.ID != last {
			last = row.ID
			if err := visit(row); err != nil {
				return err
			}
		}
		if ok, err := open[0].next(); err != nil {
			return err
		} else if ok {
			heap.Fix(&open, 0)
		} else {
			heap.Pop(&open)
		}
	}
	return nil
}

// merged returns one page that stands for all these.
func merged(pages [][]byte) ([]byte, error) {
	var w pageWriter
	err := merge(pages, func(row change.Current) error {
		w.add(row)
		return nil
	})
	return w.finish(), err
}
