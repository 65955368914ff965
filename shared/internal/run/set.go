package run

import (
	"iter"
	"math"
	"slices"
)

// Set is the sections of many panes, each pane's oldest first. The zero Set is empty.
type Set struct {
	panes  []*stack // in order
	grown  []*stack // since Tidy
	memory int
	writer writer // Tidy's buffers
}

type stack struct {
	pane     Pane
	sections []*Section
	grown    bool
}

func (s *Set) find(pane Pane) (int, bool) {
	return slices.BinarySearchFunc(s.panes, pane, func(k *stack, p Pane) int { return k.pane.Compare(p) })
}

// Add makes a section the newest of its pane. It ignores nil.
func (s *Set) Add(pane Pane, section *Section) {
	if section == nil {
		return
	}
	i, found := s.find(pane)
	if !found {
		s.panes = slices.Insert(s.panes, i, &stack{pane: pane})
	}
	k := s.panes[i]
	if !k.grown {
		k.grown, s.grown = true, append(s.grown, k)
	}
	k.sections = append(k.sections, section)
	s.memory += section.memory
}

// AddAll adds the sections of another set.
func (s *Set) AddAll(other *Set) {
	for pane, section := range other.All() {
		s.Add(pane, section)
	}
}

// Empty reports whether the set has no entries.
func (s *Set) Empty() bool { return len(s.panes) == 0 }

// Memory returns the bytes of the sections that are not stored.
func (s *Set) Memory() int { return s.memory }

// Entries counts the entries of every section.
func (s *Set) Entries() int {
	n := 0
	for _, section := range s.All() {
		n += section.entries
	}
	return n
}

// All visits every section, by pane and then by age.
func (s *Set) All() iter.Seq2[Pane, *Section] {
	return func(yield func(Pane, *Section) bool) {
		for _, k := range s.panes {
			for _, section := range k.sections {
				if !yield(k.pane, section) {
					return
				}
			}
		}
	}
}

// Sections returns a pane's sections.
func (s *Set) Sections(pane Pane) []*Section {
	if i, found := s.find(pane); found {
		return s.panes[i].sections
	}
	return nil
}

func (s *Set) between(lane uint8, from, to int64) []*stack {
	i, _ := s.find(Pane{lane, from})
	j, _ := s.find(Pane{lane, to})
	return s.panes[i:max(i, j)]
}

// Between visits in order the panes of a lane that start in [from, to).
func (s *Set) Between(lane uint8, from, to int64) iter.Seq2[Pane, []*Section] {
	return func(yield func(Pane, []*Section) bool) {
		for _, k := range s.between(lane, from, to) {
			if !yield(k.pane, k.sections) {
				return
			}
		}
	}
}

// First returns the earliest pane of a lane that starts at or after a time.
func (s *Set) First(lane uint8, from int64) (Pane, bool) {
	if later := s.between(lane, from, math.MaxInt64); len(later) > 0 {
		return later[0].pane, true
	}
	return Pane{}, false
}

// Last returns the latest pane of a lane that starts before a time.
func (s *Set) Last(lane uint8, before int64) (Pane, bool) {
	if earlier := s.between(lane, math.MinInt64, before); len(earlier) > 0 {
		return earlier[len(earlier)-1].pane, true
	}
	return Pane{}, false
}

// Drop removes the panes of a lane that start before a time.
func (s *Set) Drop(lane uint8, before int64) {
	old := s.between(lane, math.MinInt64, before)
	if len(old) == 0 {
		return
	}
	for _, k := range old {
		for _, section := range k.sections {
			s.memory -= section.memory
		}
		k.sections = nil
	}
	i, _ := s.find(old[0].pane)
	s.panes = slices.Delete(s.panes, i, i+len(old))
}

// Tidy merges sections in memory, so that a pane has about fanIn of each size at most.
func (s *Set) Tidy(merge Merger, fanIn int) {
	w := &s.writer
	for _, k := range s.grown {
		k.grown = false
		base := 0 // stored sections come first, and are left to snapshots
		for base < len(k.sections) && k.sections[base].stored != nil {
			base++
		}
		from, ok := tier(k.sections[base:], fanIn)
		from += base
		if !ok {
			continue
		}
		m := merging{merge: merge, bottom: from == 0 && k.pane.Lane == TombstoneLane}
		merged := w.build(func() { m.mergeAll(w, k.pane, k.sections[from:]) })
		for _, section := range k.sections[from:] {
			s.memory -= section.memory
		}
		k.sections = slices.Delete(k.sections, from, len(k.sections))
		if merged != nil {
			k.sections = append(k.sections, merged)
			s.memory += merged.memory
		} else if len(k.sections) == 0 {
			i, _ := s.find(k.pane)
			s.panes = slices.Delete(s.panes, i, i+1)
		}
	}
	s.grown = nil
}

// TombstoneLane is the only lane whose entries can be tombstones. The others merge faster for knowing it.
const TombstoneLane = 2
