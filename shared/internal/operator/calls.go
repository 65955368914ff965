package operator

import (
	"github.com/tidemark-stream/tidemark/shared/internal/aggregate"
	"github.com/tidemark-stream/tidemark/shared/internal/plan"
	"github.com/tidemark-stream/tidemark/shared/internal/value"
	"github.com/tidemark-stream/tidemark/shared/internal/wire"
)

// calls accumulates all of a query's aggregate functions for one group.
type calls struct {
	accumulators []aggregate.Accumulator
	// unknown marks a call that some of the group's state predates. Its result is null, never a part taken for the whole.
	unknown []bool
}

func newCalls(list []plan.Call) *calls {
	c := &calls{unknown: make([]bool, len(list))}
	for _, call := range list {
		c.accumulators = append(c.accumulators, call.New())
	}
	return c
}

func (c *calls) reset() {
	for i, a := range c.accumulators {
		a.Reset()
		c.unknown[i] = false
	}
}

func (c *calls) append(dst []byte) []byte {
	for i, a := range c.accumulators {
		if c.unknown[i] {
			dst = append(dst, 0)
		} else {
			dst = appendField(dst, a.Append)
		}
	}
	return dst
}

// add merges the fields of a partial into the calls.
func (s *Step) add(fields []byte) {
	r := wire.NewReader(fields)
	for i, a := range s.calls.accumulators {
		if field, known := readField(&r); !known {
			s.calls.unknown[i] = true
		} else if a.Merge(field) != nil {
			r.Fail()
		}
	}
	s.check(&r)
}

// total computes into r the result of a group that has these partials, of which there may be none.
func (s *Step) total(r *result, key []byte, start, end value.Value, parts []partial, t *Turn) {
	if len(parts) == 0 {
		r.absent()
		return
	}
	s.calls.reset()
	for i := range parts {
		s.add(parts[i].fields)
	}
	s.finish(r, key, start, end, t)
}

// finish computes into r the result of what the calls hold.
func (s *Step) finish(r *result, key []byte, start, end value.Value, t *Turn) {
	in := wire.NewReader(key)
	s.row = append(value.ReadRow(s.row[:0], &in, s.plan.Key), start, end)
	s.check(&in)
	for i, a := range s.calls.accumulators {
		v := value.Null
		if !s.calls.unknown[i] {
			var err error
			if v, err = a.Result(); err != nil {
				r.fail(err)
				return
			}
		}
		s.row = append(s.row, v)
	}
	s.evaluate(r, s.row, t)
}
