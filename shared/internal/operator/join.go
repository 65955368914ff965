package operator

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/tidemark-stream/tidemark/shared/internal/change"
	"github.com/tidemark-stream/tidemark/shared/internal/pipeline"
	"github.com/tidemark-stream/tidemark/shared/internal/plan"
	"github.com/tidemark-stream/tidemark/shared/internal/run"
	"github.com/tidemark-stream/tidemark/shared/internal/value"
	"github.com/tidemark-stream/tidemark/shared/internal/wire"
)

// MaxPairBytes is the most that the pairs of one key can come to in one epoch. They grow with the square of
// its rows, and are held until the epoch is committed.
const MaxPairBytes = 256 << 20

var errTooManyPairs = fmt.Errorf("the pairs of this join key come to more than %d MiB at once, and the rest of them are left out: "+
	"narrow the time interval, join on a finer key, or filter this key out", MaxPairBytes>>20)

// join matches the rows of two streams, each side in a lane of its own. A pair is published as soon as both of
// its rows are in. A row without a match is published with nulls once no match can come on time.
type join struct {
	*Step
	*plan.Join
	residual func(value.Row) (bool, error)
	// A row at time t matches the other side's in [t+lo[side], t+hi[side]].
	lo, hi       [2]int64
	pads         [2]bool
	reach, width int64

	found  []run.Placed
	spans  []span
	rows   [2][]revision // of one key, by time
	suffix []byte
	paired int // bytes of that key's pairs
}

type span struct{ from, to int64 }

func newJoin(s *Step) *join {
	p := s.plan.Join
	j := &join{Step: s, Join: p, lo: [2]int64{p.Min, -p.Max}, hi: [2]int64{p.Max, -p.Min}}
	j.pads = [2]bool{p.Kind == plan.LeftOuter || p.Kind == plan.FullOuter, p.Kind == plan.RightOuter || p.Kind == plan.FullOuter}
	j.reach, j.width = max(p.Max, -p.Min, 0), max(p.Max-p.Min, 10e6)
	if p.NewResidual != nil {
		j.residual = p.NewResidual()
	}
	return j
}

func (j *join) place(side int, t int64) run.Pane {
	return run.Pane{Lane: uint8(side), Start: floorTo(t, j.width)}
}

func (j *join) judge(_ run.Pane, first, _ int64, m Marks) Verdict {
	if j.closes && first <= m.Watermark {
		return m.late(first <= m.Horizon)
	}
	return OnTime
}

// closesAt returns when the last event that could match a row, and the row itself, would be late.
func (j *join) closesAt(side int, t int64) int64 { return t + max(j.hi[side], 0) }

func (j *join) final() bool { return j.plan.Pipeline.Output == pipeline.Final }

// update takes the late entries as already there: what they change by themselves is correct's to publish.
func (j *join) update(state View, d Delta, t *Turn) {
	if !j.final() {
		j.diff(append(slices.Clip(state), d.Late), d.OnTime, change.OnTime, t)
	}
}

func (j *join) correct(state, late *run.Set, t *Turn) { j.diff(View{state}, late, change.Late, t) }

func (j *join) diff(state View, fresh *run.Set, timing change.Timing, t *Turn) {
	// Whether a row had a match before depends on its partners' partners.
	alone := j.Kind == plan.LeftSemi || j.Kind != plan.Inner && timing == change.Late
	finder := run.NewFinder(state...)
	for scan := run.Scan(fresh); scan.Next(); {
		key := scan.Entries[0].Key
		j.load(finder, scan, alone)
		if j.Kind != plan.LeftSemi {
			j.diffPairs(key, timing, t)
		}
		if alone {
			j.diffSingles(key, timing, t)
		}
	}
}

// load sets j.rows to the fresh rows of a key and the stored ones that bear on them.
func (j *join) load(finder *run.Finder, fresh *run.Scanner, wide bool) {
	split := sort.Search(len(fresh.Entries), func(i int) bool { return fresh.Entries[i].Pane.Lane == 1 })
	sides := [2][]run.Placed{fresh.Entries[:split], fresh.Entries[split:]}
	for side := range sides {
		j.spans = j.spans[:0]
		for _, e := range sides[1-side] {
			at := j.parse(e.Value, e.Pane.Start).first
			j.spans = append(j.spans, span{at + j.lo[1-side], at + j.hi[1-side]})
		}
		if wide || j.dedupe {
			for _, e := range sides[side] {
				at := j.parse(e.Value, e.Pane.Start).first
				j.spans = append(j.spans, span{at - 2*j.reach, at + 2*j.reach})
			}
		}
		j.find(finder, side, fresh.Hash, fresh.Entries[0].Key)
		j.rows[side] = byTime(j.revise(j.rows[side][:0], j.found, sides[side]))
	}
}

// find sets j.found to a side's entries in the panes that j.spans touch.
func (j *join) find(finder *run.Finder, side int, hash uint32, key []byte) {
	if len(j.spans) > 1 {
		slices.SortFunc(j.spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	}
	j.found = j.found[:0]
	next := int64(dawn)
	for _, s := range j.spans {
		if from := max(next, floorTo(s.from, j.width)); from <= s.to {
			j.found, next = finder.FindBetween(j.found, uint8(side), from, s.to+1, hash, key), floorTo(s.to, j.width)+j.width
		}
	}
}

func byTime(rows []revision) []revision {
	if len(rows) > 1 {
		slices.SortFunc(rows, func(a, b revision) int { return cmp.Compare(a.now.first, b.now.first) })
	}
	return rows
}

// partners returns the loaded rows of the other side that are within reach of a row.
func (j *join) partners(side int, row *revision) []revision {
	others, at := j.rows[1-side], row.now.first
	others = others[sort.Search(len(others), func(i int) bool { return others[i].now.first >= at+j.lo[side] }):]
	return others[:sort.Search(len(others), func(i int) bool { return others[i].now.first > at+j.hi[side] })]
}

// version returns the row as it is, or as it was, which is nil if it is new.
func (r *revision) version(now bool) *partial {
	switch {
	case now:
		return &r.now
	case r.existed:
		return &r.was
	default:
		return nil
	}
}

// matches sets j.row to a row and its partner, and applies the rest of the ON condition.
func (j *join) matches(side int, row, partner *partial) (bool, error) {
	if row == nil || partner == nil {
		return false, nil
	}
	j.combine(side, row, partner)
	if j.residual == nil {
		return true, nil
	}
	return j.residual(j.row)
}

func (j *join) combine(side int, row, partner *partial) {
	if side == 1 {
		row, partner = partner, row
	}
	j.row = j.readColumns(j.readColumns(j.row[:0], 0, row), 1, partner)
}

func (j *join) pair(r *result, left, right *partial, t *Turn) {
	if ok, err := j.matches(0, left, right); ok && err == nil {
		j.evaluate(r, j.row, t)
	} else {
		r.fail(err)
	}
}

// single computes the result that a row has by itself: with nulls if it has no match, or in a semi join if it has one.
func (j *join) single(r *result, side int, row *revision, now bool, t *Turn) {
	r.absent()
	own := row.version(now)
	if own == nil {
		return
	}
	var failed error
	partners, matched := j.partners(side, row), false
	for i := 0; i < len(partners) && !matched; i++ {
		ok, err := j.matches(side, own, partners[i].version(now))
		matched, failed = ok && err == nil, cmp.Or(failed, err)
	}
	if semi := j.Kind == plan.LeftSemi; matched == semi {
		j.combine(side, own, nil)
		j.evaluate(r, j.row, t)
	} else if semi {
		r.fail(failed)
	}
}

func (j *join) diffPairs(key []byte, timing change.Timing, t *Turn) {
	j.paired = 0
	for side, rows := range j.rows {
		for i := range rows {
			if !rows[i].changed {
				continue
			}
			partners := j.partners(side, &rows[i])
			for k := range partners {
				left, right := &rows[i], &partners[k]
				if side == 1 {
					left, right = right, left
					if left.changed {
						continue // done from the left
					}
				}
				j.pair(&j.before, left.version(false), right.version(false), t)
				j.pair(&j.after, &left.now, &right.now, t)
				name := j.pairName(key, left, right)
				j.publish(name, timing, t)
				if j.overflows(name, t) {
					return
				}
			}
		}
	}
}

// overflows counts the pair that has just been published, and reports the one that passes MaxPairBytes.
func (j *join) overflows(name Name, t *Turn) bool {
	if j.after.present {
		j.paired += len(name.Key) + len(name.Suffix) + len(j.after.packed)
	}
	if j.paired <= MaxPairBytes {
		return false
	}
	j.report(name, nil, errTooManyPairs, t)
	return true
}

func (j *join) diffSingles(key []byte, timing change.Timing, t *Turn) {
	for side, rows := range j.rows {
		semi := j.Kind == plan.LeftSemi && side == 0
		for i := range rows {
			row := &rows[i]
			if !semi && (!j.pads[side] || j.closesAt(side, row.now.first) > t.Fired) {
				continue
			}
			if row.changed || slices.ContainsFunc(j.partners(side, row), func(r revision) bool { return r.changed }) {
				j.single(&j.before, side, row, false, t)
				j.single(&j.after, side, row, true, t)
				j.publish(j.singleName(key, side, row), timing, t)
			}
		}
	}
}

func (j *join) pairName(key []byte, left, right *revision) Name {
	j.suffix = append(wire.AppendBytes(append(j.suffix[:0], 2), left.sub), right.sub...)
	return Name{key, left.now.first, j.suffix}
}

func (j *join) singleName(key []byte, side int, row *revision) Name {
	r := wire.NewReader(key) // a key with a null has more behind it: see Collector.addRow
	j.key = value.ReadRow(j.key[:0], &r, j.plan.Key)
	j.suffix = append(append(j.suffix[:0], byte(side)), row.sub...)
	return Name{key[:len(key)-len(r.Rest())], row.now.first, j.suffix}
}

// timetables has the sides whose rows publish something as they close. Under final, a left row publishes its pairs then.
func (j *join) timetables() []timetable {
	var tables []timetable
	for side, pads := range j.pads {
		if pads || side == 0 && j.final() {
			wait := j.closesAt(side, 0)
			tables = append(tables, timetable{uint8(side), wait, wait + j.width, func(pane run.Pane, value []byte) (int64, bool) {
				return j.parse(value, pane.Start).first + wait, true
			}})
		}
	}
	return tables
}

func (j *join) fire(state *run.Set, from Cursor, to int64, t *Turn) Cursor {
	due, finder := newAgenda(state, from, to, t.Limit, j.timetables()...), run.NewFinder(state)
	due.each(finder, func(hash uint32, entries []run.Placed) {
		key, side := entries[0].Key, int(entries[0].Pane.Lane)
		rows := slices.DeleteFunc(j.revise(j.rows[side][:0], entries, nil), func(r revision) bool { return !due.holds(j.closesAt(side, r.now.first), hash) })
		j.rows[side] = byTime(rows)
		if len(rows) == 0 {
			return
		}
		j.spans = append(j.spans[:0], span{rows[0].now.first + j.lo[side], rows[len(rows)-1].now.first + j.hi[side]})
		j.find(finder, 1-side, hash, key)
		j.rows[1-side] = byTime(j.revise(j.rows[1-side][:0], j.found, nil))
		j.paired = 0
		for i := range rows {
			j.fireRow(key, side, &rows[i], t)
		}
	})
	return due.to
}

func (j *join) fireRow(key []byte, side int, row *revision, t *Turn) {
	if j.pads[side] || j.Kind == plan.LeftSemi {
		j.single(&j.after, side, row, true, t)
		j.publishClosed(j.singleName(key, side, row), t)
	}
	if side == 0 && j.final() && j.Kind != plan.LeftSemi && j.paired <= MaxPairBytes {
		partners := j.partners(side, row)
		for i := range partners {
			j.pair(&j.after, &row.now, &partners[i].now, t)
			name := j.pairName(key, row, &partners[i])
			j.publishClosed(name, t)
			if j.overflows(name, t) {
				return
			}
		}
	}
}

func (j *join) lastDue(state *run.Set, limit int64) int64 {
	last := int64(dawn)
	for _, tt := range j.timetables() {
		last = max(last, tt.last(state, limit))
	}
	return last
}

// expire keeps a row while an event after the horizon can match it, or can match one of its partners.
func (j *join) expire(state *run.Set, horizon int64) {
	for side := range j.rows {
		needed := max(j.hi[side], 0)
		if j.Kind != plan.Inner || j.final() {
			needed += j.reach
		}
		state.Drop(uint8(side), horizon-needed-j.width+1)
	}
}
