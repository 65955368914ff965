package bolt

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"

	"github.com/tidemark-stream/tidemark/shared/internal/store"
)

// The first byte of a key tells what it names. The letters are stored.
const (
	itemKind    = 'L' // then the length of the log's name, the name and the slot
	floorKind   = 'F' // then the log's name
	noteKind    = 'N' // then the note's name
	messageKind = 'Q' // then when the message becomes visible, and its number
)

func nameKey(kind byte, name string) []byte { return append([]byte{kind}, name...) }

func itemKey(log string, slot uint64) []byte {
	key := binary.AppendUvarint([]byte{itemKind}, uint64(len(log)))
	return binary.BigEndian.AppendUint64(append(key, log...), slot)
}

// slotIn returns the slot that a key names, if it is of the same log as the key like.
func slotIn(key, like []byte) (uint64, bool) {
	name := len(like) - 8
	if len(key) != len(like) || !bytes.Equal(key[:name], like[:name]) {
		return 0, false
	}
	return binary.BigEndian.Uint64(key[name:]), true
}

// logs is a store.Log.
type logs struct{ db *database }

func (l logs) Append(_ context.Context, log string, item store.Item) error {
	if err := store.CheckAppend(item); err != nil {
		return err
	}
	key, taken := itemKey(log, item.Slot), false
	err := l.db.update(func(t table) (err error) {
		if _, taken, err = t.get(key); taken {
			return err
		}
		return t.put(key, item.Body)
	})
	if err == nil && taken {
		return store.ErrTaken
	}
	return err
}

func (l logs) Read(_ context.Context, log string, from uint64, limit int) ([]store.Item, error) {
	var items []store.Item
	start := itemKey(log, from)
	err := l.db.view(func(t table) error {
		for key, stored := range t.from(start) {
			slot, ok := slotIn(key, start)
			if !ok || len(items) >= limit {
				break
			}
			body, err := verify(key, stored)
			if err != nil {
				return err
			}
			items = append(items, store.Item{Slot: slot, Body: bytes.Clone(body)})
		}
		return nil
	})
	return items, err
}

func (l logs) Last(_ context.Context, log string) (store.Item, error) {
	var last store.Item
	end := itemKey(log, math.MaxUint64)
	err := l.db.view(func(t table) error {
		cursor := t.bucket.Cursor()
		key, stored := cursor.Seek(end)
		if key == nil {
			key, stored = cursor.Last()
		} else if !bytes.Equal(key, end) {
			key, stored = cursor.Prev()
		}
		slot, ok := slotIn(key, end)
		if !ok {
			return nil
		}
		body, err := verify(key, stored)
		last = store.Item{Slot: slot, Body: bytes.Clone(body)}
		return err
	})
	if err == nil && last.Slot == 0 {
		err = store.ErrNotFound
	}
	return last, err
}

func floorOf(t table, log string) (uint64, error) {
	body, found, err := t.get(nameKey(floorKind, log))
	if err != nil || !found {
		return 0, err
	}
	return binary.BigEndian.Uint64(body), nil
}

func (l logs) Floor(_ context.Context, log string) (floor uint64, err error) {
	err = l.db.view(func(t table) error {
		floor, err = floorOf(t, log)
		return err
	})
	return floor, err
}

func (l logs) RaiseFloor(ctx context.Context, log string, floor uint64) error {
	// Looking first spares a commit, with its syncs.
	if old, err := l.Floor(ctx, log); err != nil || old >= floor {
		return err
	}
	return l.db.update(func(t table) error {
		if old, err := floorOf(t, log); err != nil || old >= floor {
			return err
		}
		return t.put(nameKey(floorKind, log), binary.BigEndian.AppendUint64(nil, floor))
	})
}

func (l logs) Trim(_ context.Context, log string, below uint64, limit int) (int, error) {
	var keys [][]byte
	start := itemKey(log, 0)
	err := l.db.view(func(t table) error {
		for key := range t.from(start) {
			if slot, ok := slotIn(key, start); !ok || slot >= below || len(keys) >= limit {
				break
			}
			keys = append(keys, bytes.Clone(key))
		}
		return nil
	})
	if err == nil {
		err = l.db.delete(keys)
	}
	if err != nil {
		return 0, err
	}
	return len(keys), nil
}

func (l logs) PutNote(_ context.Context, name string, body []byte) error {
	if err := store.CheckItem(body); err != nil {
		return err
	}
	return l.db.update(func(t table) error { return t.put(nameKey(noteKind, name), body) })
}

func (l logs) Note(_ context.Context, name string) (body []byte, err error) {
	found := false
	err = l.db.view(func(t table) error {
		body, found, err = t.get(nameKey(noteKind, name))
		body = bytes.Clone(body)
		return err
	})
	if err == nil && !found {
		err = store.ErrNotFound
	}
	return body, err
}
