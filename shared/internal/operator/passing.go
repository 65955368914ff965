package operator

import (
	"github.com/tidemark-stream/tidemark/shared/internal/change"
	"github.com/tidemark-stream/tidemark/shared/internal/run"
)

// identityPane is the width of the panes in which `dedupe` remembers rows, where nothing else sets one.
const identityPane = 600e6

// passing is the step of a query that has no state but what `dedupe` needs. Each row is a result.
type passing struct{ *Step }

func (p passing) place(_ int, t int64) run.Pane {
	if !p.dedupe || t == change.NoTime {
		return run.Pane{}
	}
	return run.Pane{Start: floorTo(t, identityPane)}
}

// judge turns away only a row whose copies may have been forgotten.
func (p passing) judge(_ run.Pane, first, _ int64, m Marks) Verdict {
	if p.closes && first <= m.Horizon {
		return m.late(true)
	}
	return OnTime
}

// eachKey visits the fresh rows of each key, beside their stored copies.
func (p passing) eachKey(state View, d Delta, visit func(hash uint32, key []byte, rows []revision)) {
	var (
		finder = run.NewFinder(state...)
		found  []run.Placed
		rows   []revision
	)
	for scan := run.Scan(d.OnTime, d.Late); scan.Next(); {
		if p.dedupe {
			found = findBeside(found[:0], finder, scan.Hash, scan.Entries)
		}
		rows = p.revise(rows[:0], found, scan.Entries)
		visit(scan.Hash, scan.Entries[0].Key, rows)
	}
}

func (p passing) update(state View, d Delta, t *Turn) {
	var suffix []byte
	p.eachKey(state, d, func(_ uint32, key []byte, rows []revision) {
		for i := range rows {
			row := &rows[i]
			if !row.changed {
				continue
			}
			if p.before.absent(); row.existed {
				p.row = p.readColumns(p.row[:0], 0, &row.was)
				p.evaluate(&p.before, p.row, t)
			}
			p.row = p.readColumns(p.row[:0], 0, &row.now)
			p.evaluate(&p.after, p.row, t)
			suffix = append(append(suffix[:0], key...), row.sub...)
			p.publish(Name{Time: row.now.time(), Suffix: suffix}, change.OnTime, t)
		}
	})
}

func (p *partial) time() int64 {
	if !p.timed {
		return change.NoTime
	}
	return p.first
}

func (passing) correct(_, _ *run.Set, _ *Turn)                      {}
func (passing) fire(_ *run.Set, _ Cursor, to int64, _ *Turn) Cursor { return Through(to) }
func (passing) lastDue(*run.Set, int64) int64                       { return dawn }
func (passing) expire(state *run.Set, horizon int64)                { state.Drop(0, horizon-identityPane+1) }
