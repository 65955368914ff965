package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tidemark-stream/tidemark/shared/internal/operator"
	"github.com/tidemark-stream/tidemark/shared/internal/run"
	"github.com/tidemark-stream/tidemark/shared/internal/wire"
)

// load is a bucket's share of a segment, unpacked.
type load struct {
	*segment
	yield
	deaths letters
}

// byArrival is the order in which segments are taken in. It keeps that of each partition, whose clocks never fall.
func byArrival(a, b *segment) int {
	return cmp.Or(cmp.Compare(a.clock, b.clock), cmp.Compare(a.partition, b.partition), cmp.Compare(a.slot, b.slot))
}

// loadThrough loads the segments that were taken in after the head, up to a later epoch.
func (r *replica) loadThrough(ctx context.Context, last *epoch) ([]*load, error) {
	lists := make([][]*segment, len(last.partitions))
	err := r.each(ctx, len(lists), func(ctx context.Context, n int) (err error) {
		from, to := r.head.partition(n).slot, last.partitions[n].slot
		if to <= from {
			return nil
		}
		if lists[n], err = r.readSegments(ctx, n, from, int(to-from)); err == nil && len(lists[n]) < int(to-from) {
			return r.segments(n).missing(to)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	all := slices.Concat(lists...)
	slices.SortFunc(all, byArrival)
	return r.loadAll(ctx, all)
}

func (r *replica) loadAll(ctx context.Context, list []*segment) ([]*load, error) {
	loads := make([]*load, len(list))
	return loads, r.each(ctx, len(list), func(ctx context.Context, i int) error {
		loads[i] = &load{segment: list[i], yield: yield{set: new(run.Set)}}
		if err := r.fill(ctx, loads[i]); err != nil {
			return fmt.Errorf("slot %d of %s: %w", list[i].slot, r.segments(list[i].partition).log(), err)
		}
		return nil
	})
}

func (r *replica) fill(ctx context.Context, l *load) error {
	from, to, _ := l.within(r.keys)
	parcels, err := r.fetch(ctx, &l.body, from, to)
	if err != nil {
		return err
	}
	rewrite := r.step.Rewriter(0, l.layout)
	for _, parcel := range parcels {
		var p part
		if err := wire.Unmarshal(partKind, parcel, &p); err != nil {
			return err
		}
		if err := r.unpack(l.set, p.sections, l.layout); err != nil {
			return err
		}
		for _, s := range p.stragglers {
			if !r.keys.Has(s.Hash) {
				continue
			}
			if rewrite != nil {
				s.Value = rewrite(nil, s.Value)
			}
			l.stragglers = append(l.stragglers, s)
		}
		if r.first() {
			l.deaths = append(l.deaths, p.dead...)
		}
	}
	return nil
}

// lateFunc hears of each entry that is not on time. If it had been combined with others, s has no bytes or position.
type lateFunc func(l *load, s *straggler, verdict operator.Verdict)

// admit judges the entries of some loads. late can be nil.
func (r *replica) admit(marks operator.Marks, loads []*load, late lateFunc) operator.Delta {
	admission := r.step.Admit(marks)
	for _, l := range loads {
		for pane, section := range l.set.All() {
			admission.Section(pane, section, func(verdict operator.Verdict, e run.Placed) {
				if late != nil {
					late(l, &straggler{Straggler: operator.Straggler{Time: pane.Start, Placed: e}}, verdict)
				}
			})
		}
		for i := range l.stragglers {
			if verdict := admission.Straggler(&l.stragglers[i].Straggler); verdict != operator.OnTime && late != nil {
				late(l, &l.stragglers[i], verdict)
			}
		}
	}
	return admission.Finish()
}
