package run

import (
	"cmp"
	"slices"
)

// Due says that something of a key may fall due at a time.
type Due struct {
	Time int64
	Hash uint32
}

// Compare orders by time, then by hash.
func (d Due) Compare(o Due) int {
	if d.Time != o.Time {
		return cmp.Compare(d.Time, o.Time)
	}
	return cmp.Compare(d.Hash, o.Hash)
}

// Due returns the section's entries by the time that when gives their values, so that finding what is due
// does not cost a pass over the state. The index is built once: when must be the same at each call.
func (s *Section) Due(when func(value []byte) (int64, bool)) []Due {
	if s.due != nil {
		return s.due
	}
	due := make([]Due, 0, min(s.entries, 1<<20)) // a stored count is only a claim
	s.Each(func(hash uint32, e Entry) {
		if t, ok := when(e.Value); ok {
			due = append(due, Due{t, hash})
		}
	})
	s.due = slices.Compact(sortDue(due))
	return s.due
}

// sortDue sorts by time, keeping the order of hashes that a section has already.
func sortDue(due []Due) []Due {
	if len(due) < radixFrom {
		slices.SortFunc(due, Due.Compare)
		return due
	}
	least, greatest := due[0].Time, due[0].Time
	for _, d := range due {
		least, greatest = min(least, d.Time), max(greatest, d.Time)
	}
	other := make([]Due, len(due))
	for shift := 0; uint64(greatest-least)>>shift != 0; shift += radixBits {
		var starts [1 << radixBits]int32
		for _, d := range due {
			starts[uint64(d.Time-least)>>shift&radixMask]++
		}
		countsToStarts(starts[:])
		for _, d := range due {
			digit := uint64(d.Time-least) >> shift & radixMask
			other[starts[digit]] = d
			starts[digit]++
		}
		due, other = other, due
	}
	return due
}
