package engine

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// attempt names a blob that is written for a slot. Names sort by slot.
func (e *Engine) attempt(prefix string, slot uint64) string {
	return fmt.Sprintf("%s/%020d-%016x", prefix, slot, e.cfg.Rand())
}

// parseAttempt takes apart what attempt made.
func parseAttempt(name string) (prefix string, slot uint64, ok bool) {
	at := strings.LastIndexByte(name, '/')
	digits, _, _ := strings.Cut(name[at+1:], "-")
	slot, err := strconv.ParseUint(digits, 10, 64)
	return name[:max(at, 0)], slot, err == nil
}

// eachBlob visits the names that have a prefix, a page at a time, until visit has had enough.
func (e *Engine) eachBlob(ctx context.Context, prefix string, visit func(names []string) (enough bool, err error)) error {
	const page = 1000
	for after := ""; ; {
		names, err := e.cfg.Stores.Blobs.List(ctx, prefix, after, page)
		if err != nil || len(names) == 0 {
			return err
		}
		after = names[len(names)-1]
		if enough, err := visit(names); err != nil || enough || len(names) < page {
			return err
		}
	}
}
