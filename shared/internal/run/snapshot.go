package run

import "slices"

const (
	// fileSize is the size from which a file takes no further section. Small ones share a file, to save requests.
	fileSize = 4 << 20
	// maxMerge is the most stored bytes that one merge rewrites. It bounds the time and memory of a snapshot.
	maxMerge = 160 << 20
)

// Snapshot says how a set is written out.
type Snapshot struct {
	Merge  Merger
	Range  Range
	Layout func(lane uint8) string
	// Put stores a file under a new name, and returns the name. It must not keep the bytes.
	Put func(file []byte) (string, error)
}

// Write stores the sections that are in memory, merged with the stored ones of like size,
// and returns where every section of the set now lies.
func (sn Snapshot) Write(s *Set) ([]Location, error) {
	var (
		all     []Location
		file    []byte
		waiting []int // the locations in file
	)
	flush := func() error {
		if len(waiting) == 0 {
			return nil
		}
		name, err := sn.Put(file)
		for _, i := range waiting {
			all[i].File, all[i].FileSize = name, len(file)
		}
		file, waiting = file[:0], waiting[:0]
		return err
	}
	for _, k := range s.panes {
		from := mergeFrom(k.sections)
		for _, section := range k.sections[:from] {
			all = append(all, section.stored.Location)
		}
		if from == len(k.sections) {
			continue
		}
		var l Location
		m := merging{merge: sn.Merge, bottom: from == 0 && k.pane.Lane == TombstoneLane}
		file, l = appendStored(file, func(w *writer) { m.mergeAll(w, k.pane, k.sections[from:]) })
		if l.Entries == 0 {
			continue
		}
		l.Pane, l.Range, l.Layout = k.pane, sn.Range, sn.Layout(k.pane.Lane)
		all, waiting = append(all, l), append(waiting, len(all))
		if len(file) >= fileSize {
			if err := flush(); err != nil {
				return nil, err
			}
		}
	}
	return all, flush()
}

// mergeFrom returns where the sections begin that a snapshot rewrites: those in memory, and the stored ones of their tier.
func mergeFrom(sections []*Section) int {
	fresh := slices.IndexFunc(sections, func(s *Section) bool { return s.stored == nil })
	if fresh < 0 {
		return len(sections)
	}
	together := new(Section)
	for _, s := range sections[fresh:] {
		together.entries += s.entries
	}
	least, _ := tier(append(sections[:fresh:fresh], together), 1)
	from := fresh
	for size := 0; from > least && size+sections[from-1].packed <= maxMerge; from-- {
		size += sections[from-1].packed
	}
	return from
}
