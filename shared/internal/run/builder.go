package run

import (
	"slices"

	"github.com/tidemark-stream/tidemark/shared/internal/wire"
)

// Builder sorts entries that come in any order into sections. The zero Builder is empty, and Build empties it.
type Builder struct {
	data    []byte
	offsets []int
	// Each pane's entries, as a hash above the entry's number, which keeps equal hashes in the order given.
	panes  map[Pane]*[]uint64
	pane   Pane
	recent *[]uint64 // of pane

	spare  []uint64
	writer writer
}

// Add copies an entry, whose key has the given hash.
func (b *Builder) Add(pane Pane, hash uint32, e Entry) {
	if b.recent == nil || pane != b.pane {
		if b.panes == nil {
			b.panes = make(map[Pane]*[]uint64)
		}
		if b.panes[pane] == nil {
			b.panes[pane] = new([]uint64)
		}
		b.pane, b.recent = pane, b.panes[pane]
	}
	*b.recent = append(*b.recent, uint64(hash)<<32|uint64(len(b.offsets)))
	b.offsets = append(b.offsets, len(b.data))
	b.data = appendEntry(b.data, e)
}

// Build returns a set for each of the ranges, which must be in order and hold every entry.
// Entries with the same pane, key and sub are merged.
func (b *Builder) Build(merge Merger, ranges ...Range) []*Set {
	sets := make([]*Set, len(ranges))
	for i := range sets {
		sets[i] = new(Set)
	}
	b.offsets = append(b.offsets, len(b.data))
	panes := make([]Pane, 0, len(b.panes))
	for pane := range b.panes {
		panes = append(panes, pane)
	}
	slices.SortFunc(panes, Pane.Compare)
	m := merging{merge: merge}
	for _, pane := range panes {
		order := b.sort(*b.panes[pane])
		for i, r := range ranges {
			n, _ := slices.BinarySearch(order, uint64(r.Hi)<<56)
			if r.Hi == Groups {
				n = len(order)
			}
			sets[i].Add(pane, b.writer.build(func() { b.write(&m, pane, order[:n]) }))
			order = order[n:]
		}
	}
	clear(b.panes)
	b.data, b.offsets, b.recent = b.data[:0], b.offsets[:0], nil
	return sets
}

func (b *Builder) write(m *merging, pane Pane, order []uint64) {
	raw := func(item uint64) []byte { return b.data[b.offsets[uint32(item)]:b.offsets[uint32(item)+1]] }
	var same []Placed
	for len(order) > 0 {
		hash, n := uint32(order[0]>>32), 1
		for n < len(order) && uint32(order[n]>>32) == hash {
			n++
		}
		if n == 1 {
			b.writer.addRaw(hash, raw(order[0]))
		} else {
			same = same[:0]
			for i, item := range order[:n] {
				r := wire.NewReader(raw(item))
				same = append(same, Placed{Pane: pane})
				readEntry(&r, &same[i].Entry)
			}
			m.write(&b.writer, hash, same)
		}
		order = order[n:]
	}
}

const (
	radixBits = 11
	radixMask = 1<<radixBits - 1
	radixFrom = 512 // items below which a comparison sort is quicker
)

// sort orders items by their upper half, stably.
func (b *Builder) sort(items []uint64) []uint64 {
	if len(items) < radixFrom {
		slices.Sort(items)
		return items
	}
	b.spare = slices.Grow(b.spare[:0], len(items))
	other := b.spare[:len(items)]
	for shift := 32; shift < 64; shift += radixBits {
		var starts [1 << radixBits]int32
		for _, item := range items {
			starts[item>>shift&radixMask]++
		}
		countsToStarts(starts[:])
		for _, item := range items {
			digit := item >> shift & radixMask
			other[starts[digit]] = item
			starts[digit]++
		}
		items, other = other, items
	}
	return items
}

// SortByHash returns the items in the order of their hashes. Those that tie stay in the order given.
func SortByHash[T any](items []T, hash func(*T) uint32) []T {
	order := make([]uint64, len(items))
	for i := range items {
		order[i] = uint64(hash(&items[i]))<<32 | uint64(i)
	}
	sorted := make([]T, len(items))
	for i, item := range new(Builder).sort(order) {
		sorted[i] = items[uint32(item)]
	}
	return sorted
}

func countsToStarts(counts []int32) {
	var sum int32
	for i, n := range counts {
		counts[i] = sum
		sum += n
	}
}
