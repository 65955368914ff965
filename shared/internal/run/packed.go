package run

import "github.com/tidemark-stream/tidemark/shared/internal/wire"

// Packed is a section in memory, as part of a larger object such as a segment.
type Packed struct {
	Pane   Pane
	Blocks [][]byte
}

// Fields implements wire.Packable.
func (p *Packed) Fields(c *wire.Codec) {
	p.Pane.Fields(c)
	wire.Each(c, &p.Blocks, func(b *[]byte) { wire.Text(c, b) })
}

// Pack lists the sections of a set that is all in memory. It borrows their bytes.
func (s *Set) Pack() []Packed {
	var packed []Packed
	for pane, section := range s.All() {
		p := Packed{Pane: pane}
		for _, ref := range section.refs {
			p.Blocks = append(p.Blocks, ref.block.data)
		}
		packed = append(packed, p)
	}
	return packed
}

// Unpack indexes the section, which may borrow the blocks. It returns nil if the filter leaves nothing.
func (p *Packed) Unpack(f Filter) (*Section, error) {
	s := new(Section)
	for _, data := range p.Blocks {
		b, err := parseBlock(data, f)
		if err != nil {
			return nil, err
		}
		s.append(b)
	}
	if s.entries == 0 {
		s = nil
	}
	return s, nil
}
