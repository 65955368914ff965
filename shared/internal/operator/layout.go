package operator

import (
	"encoding/binary"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tidemark-stream/tidemark/shared/internal/plan"
	"github.com/tidemark-stream/tidemark/shared/internal/run"
	"github.com/tidemark-stream/tidemark/shared/internal/wire"
)

// A layout names the fields of a lane's values, by a hash of what each one means. Every stored run carries
// its layout, so a changed query reads the fields that it shares with the old one, wherever they were.

const fieldNameSize = 6

// Layout returns the layout in which the step writes a lane. That of a join cannot change, and is empty.
func (s *Step) Layout(lane uint8) string {
	if lane == run.TombstoneLane || s.plan.Join != nil {
		return ""
	}
	var layout []byte
	name := func(meaning string) {
		layout = binary.LittleEndian.AppendUint64(layout, xxh3.HashString(meaning))[:len(layout)+fieldNameSize]
	}
	if s.calls != nil {
		for _, call := range s.plan.Aggregate.Calls {
			name(call.Signature + "\x00" + call.State)
		}
		return string(layout)
	}
	for _, column := range s.sides[0] {
		name(strings.ToLower(column.Name) + "\x00" + plan.Packing(column.Type))
	}
	return string(layout)
}

// Rewriter returns what turns a value of a stored layout into one of the step's own, or nil if they are the same.
func (s *Step) Rewriter(lane uint8, stored string) func(dst, value []byte) []byte {
	own := s.Layout(lane)
	if own == stored {
		return nil
	}
	places := make(map[string][]int) // a name can repeat
	for i := range len(stored) / fieldNameSize {
		name := stored[i*fieldNameSize:][:fieldNameSize]
		places[name] = append(places[name], i)
	}
	from := make([]int, len(own)/fieldNameSize)
	for i := range from {
		name := own[i*fieldNameSize:][:fieldNameSize]
		from[i] = -1
		if len(places[name]) > 0 {
			from[i], places[name] = places[name][0], places[name][1:]
		}
	}
	fields := make([][]byte, len(stored)/fieldNameSize)
	return func(dst, value []byte) []byte {
		p := s.parse(value, 0)
		r := wire.NewReader(p.fields)
		for i := range fields {
			before := r.Rest()
			readField(&r)
			fields[i] = before[:len(before)-len(r.Rest())]
		}
		s.check(&r)
		dst = p.appendHead(dst, 0)
		for _, i := range from {
			if i < 0 {
				dst = append(dst, 0)
			} else {
				dst = append(dst, fields[i]...)
			}
		}
		return dst
	}
}
