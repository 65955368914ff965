package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tidemark-stream/tidemark/shared/internal/operator"
	"github.com/tidemark-stream/tidemark/shared/internal/run"
	"github.com/tidemark-stream/tidemark/shared/internal/value"
	"github.com/tidemark-stream/tidemark/shared/internal/wire"
)

const (
	// A sample is the newest segments, up to so many or so much weight.
	sampledSegments, sampledWeight = 24, 100_000
	busiestKeys                    = 5
)

// sample measures the load of each bucket and of its busiest keys.
func (x *examination) sample(ctx context.Context, v *Vitals) error {
	newest := slices.Concat(x.recent...)
	slices.SortFunc(newest, func(a, b *segment) int { return byArrival(b, a) })
	for weight := 0; v.Segments < min(len(newest), sampledSegments) && weight < sampledWeight; v.Segments++ {
		_, _, more := newest[v.Segments].within(run.All)
		weight += more
	}
	reader := &replica{bucket: bucket{Engine: x.Engine, keys: run.All}, step: operator.New(x.cfg.Plan)}
	loads, err := reader.loadAll(ctx, newest[:v.Segments])
	if err != nil {
		return err
	}
	keys := make([]map[string]Load, len(v.Buckets))
	var owner [run.Groups]int
	for i, b := range x.writers {
		keys[i] = map[string]Load{}
		for group := b.keys.Lo; group < b.keys.Hi; group++ {
			owner[group] = i
		}
	}
	count := func(hash uint32, e run.Entry) {
		const entrySize = 128 // bytes that weigh as much as an entry
		i, l := owner[hash>>24], Load{operator.Events(e.Value), uint64(max(len(e.Value)/entrySize, 1))}
		v.Sampled, v.Buckets[i].Load = v.Sampled.plus(l), v.Buckets[i].Load.plus(l)
		if len(x.cfg.Plan.Key) > 0 {
			keys[i][string(e.Key)] = keys[i][string(e.Key)].plus(l)
		}
	}
	for _, l := range loads {
		for _, section := range l.set.All() {
			section.Each(count)
		}
		for _, s := range l.stragglers {
			count(s.Hash, s.Entry)
		}
	}
	for i := range v.Buckets {
		v.Buckets[i].Busiest = x.busiest(keys[i])
	}
	return nil
}

func (l Load) plus(more Load) Load { return Load{l.Events + more.Events, l.Work + more.Work} }

func (x *examination) busiest(loads map[string]Load) (top []KeyLoad) {
	keys := slices.SortedFunc(maps.Keys(loads), func(a, b string) int {
		return cmp.Or(cmp.Compare(loads[b].Work, loads[a].Work), cmp.Compare(loads[b].Events, loads[a].Events), cmp.Compare(a, b))
	})
	schema := x.cfg.Plan.Key
	for _, key := range keys[:min(len(keys), busiestKeys)] {
		r := wire.NewReader([]byte(key))
		top = append(top, KeyLoad{string(value.NewRowEncoder(schema).Append(nil, value.ReadRow(nil, &r, schema))), loads[key]})
	}
	return top
}
