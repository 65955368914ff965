package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"sync"
	"testing"

	"github.com/tidemark-stream/tidemark/shared/internal/store"
)

// Log tests an empty store.Log.
func Log(t *testing.T, l store.Log) {
	c := logContract{l}
	t.Run("an empty log", c.empty)
	t.Run("a slot is written once", c.once)
	t.Run("one of racing writers wins", c.race)
	t.Run("slots are ordered as numbers", c.order)
	t.Run("a read goes on past a page", c.large)
	t.Run("names stand apart", c.names)
	t.Run("the floor only rises", c.floor)
	t.Run("trim takes the lowest", c.trim)
	t.Run("a note is overwritten", c.notes)
}

type logContract struct{ store.Log }

func (c logContract) fill(t *testing.T, log string, slots ...uint64) {
	t.Helper()
	for _, slot := range slots {
		must(t, c.Append(t.Context(), log, store.Item{Slot: slot, Body: fmt.Append(nil, log, slot)}))
	}
}

// expect checks a read of items that fill wrote.
func (c logContract) expect(t *testing.T, log string, from uint64, limit int, want ...uint64) {
	t.Helper()
	items, err := c.Read(t.Context(), log, from, limit)
	must(t, err)
	var slots []uint64
	for _, item := range items {
		slots = append(slots, item.Slot)
		wantSlice(t, "body", item.Body, fmt.Append(nil, log, item.Slot))
	}
	wantSlice(t, fmt.Sprintf("Read(%q, %d, %d)", log, from, limit), slots, want)
}

func (c logContract) expectLast(t *testing.T, log string, want uint64) {
	t.Helper()
	if last, err := c.Last(t.Context(), log); err != nil || last.Slot != want || string(last.Body) != fmt.Sprint(log, want) {
		t.Fatalf("Last(%q) = %d %q, %v; want slot %d", log, last.Slot, last.Body, err, want)
	}
}

func (c logContract) expectFloor(t *testing.T, log string, want uint64) {
	t.Helper()
	if floor, err := c.Floor(t.Context(), log); err != nil || floor != want {
		t.Fatalf("Floor(%q) = %d, %v; want %d", log, floor, err, want)
	}
}

func (c logContract) expectTrim(t *testing.T, log string, below uint64, limit, want int) {
	t.Helper()
	if n, err := c.Trim(t.Context(), log, below, limit); err != nil || n != want {
		t.Fatalf("Trim(%q, %d, %d) = %d, %v; want %d", log, below, limit, n, err, want)
	}
}

func (c logContract) empty(t *testing.T) {
	c.expect(t, "empty", 0, 10)
	c.expectFloor(t, "empty", 0)
	c.expectTrim(t, "empty", 10, 10, 0)
	_, err := c.Last(t.Context(), "empty")
	wantError(t, "Last", err, store.ErrNotFound)
}

func (c logContract) once(t *testing.T) {
	ctx := t.Context()
	body := []byte("once1")
	must(t, c.Append(ctx, "once", store.Item{Slot: 1, Body: body}))
	clear(body) // The store must have a copy.
	wantError(t, "second Append", c.Append(ctx, "once", store.Item{Slot: 1, Body: []byte("other")}), store.ErrTaken)
	wantError(t, "slot 0", c.Append(ctx, "once", store.Item{}), store.ErrLimit)
	c.expect(t, "once", 0, 10, 1)

	must(t, c.Append(ctx, "once", store.Item{Slot: 2}))
	wantError(t, "Append over an empty body", c.Append(ctx, "once", store.Item{Slot: 2}), store.ErrTaken)
	if last, err := c.Last(ctx, "once"); err != nil || last.Slot != 2 || len(last.Body) != 0 {
		t.Fatalf("Last = %v, %v; want an empty slot 2", last, err)
	}
}

func (c logContract) race(t *testing.T) {
	const writers, slots = 6, 12
	winners := make([][]byte, slots+1)
	var mu sync.Mutex
	var group sync.WaitGroup
	for writer := range byte(writers) {
		group.Go(func() {
			for slot := uint64(1); slot <= slots; slot++ {
				if err := c.Append(t.Context(), "race", store.Item{Slot: slot, Body: []byte{writer}}); err == nil {
					mu.Lock()
					winners[slot] = append(winners[slot], writer)
					mu.Unlock()
				} else if !errors.Is(err, store.ErrTaken) {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	items, err := c.Read(t.Context(), "race", 1, 100)
	if err != nil || len(items) != slots {
		t.Fatalf("read %d items, %v; want %d", len(items), err, slots)
	}
	for _, item := range items {
		wantSlice(t, "the writers told that they won", winners[item.Slot], item.Body)
	}
}

func (c logContract) order(t *testing.T) {
	c.fill(t, "order", 10, 2, 256, 1<<53+1, 1<<53, 1)
	c.expect(t, "order", 0, math.MaxInt, 1, 2, 10, 256, 1<<53, 1<<53+1)
	c.expect(t, "order", 2, 2, 2, 10)
	c.expect(t, "order", 3, 1, 10)
	c.expect(t, "order", 1, 0)
	c.expect(t, "order", 1<<53+2, 5)
	c.expectLast(t, "order", 1<<53+1)
	c.fill(t, "order", math.MaxUint64)
	c.expectLast(t, "order", math.MaxUint64)
}

func (c logContract) large(t *testing.T) {
	ctx := t.Context()
	for slot := range byte(5) {
		must(t, c.Append(ctx, "large", store.Item{Slot: uint64(slot) + 1, Body: noise(slot, store.MaxItem)}))
	}
	wantError(t, "too large", c.Append(ctx, "large", store.Item{Slot: 6, Body: make([]byte, store.MaxItem+1)}), store.ErrLimit)
	items, err := c.Read(ctx, "large", 1, 10)
	if err != nil || len(items) != 5 {
		t.Fatalf("read %d items, %v; want 5", len(items), err)
	}
	for i, item := range items {
		if !bytes.Equal(item.Body, noise(byte(i), store.MaxItem)) {
			t.Errorf("slot %d came back changed", item.Slot)
		}
	}
	c.expectTrim(t, "large", 6, 10, 5)
}

func (c logContract) names(t *testing.T) {
	names := []string{"n", "N", "n/", "n/1", "n\x00", "Ln", "n '\";:p 流"}
	for i, name := range names {
		c.fill(t, name, uint64(i+1))
		must(t, c.RaiseFloor(t.Context(), name, uint64(i+1)))
		must(t, c.PutNote(t.Context(), name, []byte(name)))
	}
	for i, name := range names {
		c.expect(t, name, 0, 10, uint64(i+1))
		c.expectLast(t, name, uint64(i+1))
		c.expectTrim(t, name, 100, 100, 1)
		c.expectFloor(t, name, uint64(i+1))
		note, err := c.Note(t.Context(), name)
		must(t, err)
		wantSlice(t, "note", note, []byte(name))
	}
}

func (c logContract) floor(t *testing.T) {
	for _, step := range [][2]uint64{{0, 0}, {9, 9}, {9, 9}, {3, 9}, {128, 128}, {127, 128}, {256, 256}, {255, 256}, {1 << 63, 1 << 63}, {257, 1 << 63}} {
		must(t, c.RaiseFloor(t.Context(), "floor", step[0]))
		c.expectFloor(t, "floor", step[1])
	}
	c.expect(t, "floor", 0, 10)
}

func (c logContract) trim(t *testing.T) {
	for slot := range uint64(60) {
		c.fill(t, "trim", slot+1)
	}
	c.expectTrim(t, "trim", 1, 10, 0)
	c.expectTrim(t, "trim", 59, 0, 0)
	c.expectTrim(t, "trim", 59, 3, 3)
	c.expect(t, "trim", 0, 2, 4, 5)
	c.expectTrim(t, "trim", 59, 100, 55)
	c.fill(t, "trim", 7) // A trimmed slot is empty again.
	c.expect(t, "trim", 0, 10, 7, 59, 60)
	c.expectLast(t, "trim", 60)
}

func (c logContract) notes(t *testing.T) {
	ctx := t.Context()
	_, err := c.Note(ctx, "note")
	wantError(t, "missing note", err, store.ErrNotFound)
	for _, body := range [][]byte{noise(1, 300), nil, noise(2, store.MaxItem), []byte("x")} {
		must(t, c.PutNote(ctx, "note", body))
		got, err := c.Note(ctx, "note")
		must(t, err)
		wantSlice(t, "note", got, body)
	}
	wantError(t, "too large", c.PutNote(ctx, "note", make([]byte, store.MaxItem+1)), store.ErrLimit)
}
