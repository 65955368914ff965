package engine

import (
	"context"
	"strconv"
	"time"

	"github.com/tidemark-stream/tidemark/shared/internal/operator"
	"github.com/tidemark-stream/tidemark/shared/internal/record"
	"github.com/tidemark-stream/tidemark/shared/internal/run"
	"github.com/tidemark-stream/tidemark/shared/internal/store"
	"github.com/tidemark-stream/tidemark/shared/internal/watermark"
	"github.com/tidemark-stream/tidemark/shared/internal/wire"
)

// Cursor is the last record of a partition that has been ingested.
type Cursor struct {
	Records  uint64 // how many have been; with none, there is no position or bookmark
	Position record.Position
	Bookmark []byte
	// Registered is when the partition became known, or zero if it has not. Only Engine.Cursor sets it.
	Registered time.Time
}

// segment is an item of a partition's log: what one batch adds to state, and the cursor after it.
type segment struct {
	partition int // not stored
	reached       // the slot is not stored either
	clock     int64
	cursor    Cursor
	first     record.Position
	newest    int64 // the latest arrival that the stream has stamped on a record

	events, skipped, dead uint64
	delays                watermark.Histogram

	layout string
	shares []share // one for each parcel of the body, each a part
	body   bundle
}

// reached is how far a partition has come by a slot of its log.
type reached struct {
	slot     uint64
	greatest int64 // the event time that its watermark follows, or Dawn
	heard    int64 // the clock when an event last counted towards that, or Dawn
}

var unheard = reached{greatest: watermark.Dawn, heard: watermark.Dawn}

// share says which keys a part has, and how much work it is.
type share struct {
	keys   run.Range
	weight int // in entries
}

func (s *segment) Fields(c *wire.Codec) {
	wire.Int(c, &s.clock, &s.greatest, &s.heard, &s.newest, &s.cursor.Position.N, &s.first.N)
	wire.Uint(c, &s.cursor.Records, &s.events, &s.skipped, &s.dead)
	wire.Text(c, &s.cursor.Position.Seq, &s.first.Seq, &s.layout)
	wire.Text(c, &s.cursor.Bookmark)
	s.delays.Fields(c)
	wire.Each(c, &s.shares, func(sh *share) {
		sh.keys.Fields(c)
		wire.Uint(c, &sh.weight)
	})
	s.body.Fields(c)
}

// within returns the parts, as [from, to), that hold any of the keys, and their weight.
func (s *segment) within(keys run.Range) (from, to, weight int) {
	const overhead = 50 // of a segment, however little it holds
	for i, sh := range s.shares {
		if sh.keys.Hi <= keys.Lo {
			from, to = i+1, i+1
		} else if sh.keys.Lo < keys.Hi {
			to, weight = i+1, weight+sh.weight
		}
	}
	return from, to, weight + overhead
}

// part is a segment's entries for one bucket, so that each bucket reads only its own.
type part struct {
	sections   sections
	stragglers []straggler
	dead       letters // all of the segment's are in its first part
}

func (p *part) Fields(c *wire.Codec) {
	p.sections.Fields(c)
	wire.List(c, &p.stragglers)
	p.dead.Fields(c)
}

type sections []run.Packed

func (s *sections) Fields(c *wire.Codec) { wire.List(c, (*[]run.Packed)(s)) }

// straggler is a row that may turn out late. A record's first row comes with the record itself.
type straggler struct {
	operator.Straggler
	partition, position string
	data                []byte
}

func (s *straggler) Fields(c *wire.Codec) {
	s.Pane.Fields(c)
	wire.Int(c, &s.Time)
	wire.Uint(c, &s.Hash)
	wire.Text(c, &s.Key, &s.Sub, &s.Value, &s.data)
	wire.Text(c, &s.partition, &s.position)
}

func (e *Engine) segments(partition int) journal {
	return journal{e, "partition-" + strconv.Itoa(partition)}
}

func (e *Engine) decodeSegment(partition int, item store.Item) (*segment, error) {
	s := &segment{partition: partition, reached: unheard}
	s.slot = item.Slot
	return s, e.segments(partition).decode(item, segmentKind, s)
}

// lastSegment returns a partition's head, which is in slot 0 if it has none.
func (e *Engine) lastSegment(ctx context.Context, partition int) (*segment, error) {
	item, err := e.segments(partition).last(ctx)
	if err != nil {
		return nil, err
	}
	return e.decodeSegment(partition, item)
}

// readSegments returns up to limit segments that follow a slot.
func (e *Engine) readSegments(ctx context.Context, partition int, after uint64, limit int) ([]*segment, error) {
	items, err := e.segments(partition).read(ctx, after+1, limit)
	list := make([]*segment, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		list[i], err = e.decodeSegment(partition, items[i])
	}
	return list, err
}

// Cursor reads a partition's cursor.
func (e *Engine) Cursor(ctx context.Context, p record.Partition) (Cursor, error) {
	ro, err := e.roster(ctx)
	if err != nil {
		return Cursor{}, err
	}
	n, known := ro.number(p)
	if !known {
		return Cursor{}, nil
	}
	head, err := e.lastSegment(ctx, n)
	if err != nil {
		return Cursor{}, err
	}
	head.cursor.Registered = timeOf(ro.members[n].joined)
	return head.cursor, nil
}
