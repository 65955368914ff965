package engine

import (
	"bytes"

	"github.com/tidemark-stream/tidemark/shared/internal/operator"
)

// coalescer keeps only the last change to each row, since a hot window may be late in every epoch.
type coalescer struct {
	every   bool // keep them all, for a changelog
	changes []revised
	index   map[string]int
	name    []byte
}

type revised struct {
	operator.Change
	revision uint64
}

func (co *coalescer) add(c *operator.Change, revision uint64) {
	kept := revised{*c, revision}
	kept.Key, kept.Suffix, kept.Row, kept.Before = bytes.Clone(c.Key), bytes.Clone(c.Suffix), bytes.Clone(c.Row), nil
	if co.every {
		kept.Before = bytes.Clone(c.Before)
	} else {
		co.name = appendName(co.name[:0], c.Name)
		if i, seen := co.index[string(co.name)]; seen {
			kept.Existed = co.changes[i].Existed
			co.changes[i] = kept
			return
		}
		co.index[string(co.name)] = len(co.changes)
	}
	co.changes = append(co.changes, kept)
}
