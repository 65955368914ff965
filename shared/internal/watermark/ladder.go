package watermark

import (
	"slices"

	"github.com/tidemark-stream/tidemark/shared/internal/wire"
)

// rungs is how many readings a Ladder keeps. The horizon is late by at most that share of the retention, and never early.
const rungs = 16

// Ladder remembers when the watermark was where, for as long as the retention.
type Ladder []rung

// rung says that the watermark had reached a time by a reading of the clock.
type rung struct{ clock, watermark int64 }

// Climb notes the watermark. It returns a new ladder, and a time that the watermark has been past for the whole retention, or Dawn.
func (l Ladder) Climb(watermark, now, retention int64) (Ladder, int64) {
	l = slices.Clone(l)
	if n := len(l); watermark > Dawn && (n == 0 || watermark > l[n-1].watermark) {
		if n >= 2 && now-l[n-2].clock < retention/rungs {
			l = l[:n-1]
		}
		l = append(l, rung{now, watermark})
	}
	if len(l) == 0 || now-l[0].clock < retention {
		return l, Dawn
	}
	for len(l) > 1 && now-l[1].clock >= retention {
		l = l[1:]
	}
	return l, l[0].watermark
}

// Fields implements wire.Packable.
func (l *Ladder) Fields(c *wire.Codec) {
	wire.Each(c, (*[]rung)(l), func(r *rung) { wire.Int(c, &r.clock, &r.watermark) })
}
