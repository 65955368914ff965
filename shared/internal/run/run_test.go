package run_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tidemark-stream/tidemark/shared/internal/run"
	"github.com/tidemark-stream/tidemark/shared/internal/wire"
	"github.com/tidemark-stream/tidemark/shared/internal/wire/wiretest"
)

func eachSeed(t *testing.T, seeds uint64, property func(w *world) error) {
	t.Helper()
	for seed := range seeds {
		if err := property(newWorld(seed)); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func within(keys run.Range) func(cell) bool { return func(c cell) bool { return keys.Has(c.hash()) } }

func TestTheHashNeverChanges(t *testing.T) {
	if empty, key := run.Hash(nil), run.Hash([]byte("tidemark")); empty != 0x2d068005 || key != 0x1ad33d63 {
		t.Errorf("the hashes are %#x and %#x, by which no stored run is sorted", empty, key)
	}
}

func TestABuilderGivesEachRangeItsOwn(t *testing.T) {
	eachSeed(t, 40, func(w *world) error {
		ranges := make([]run.Range, 1+w.IntN(7))
		for i := range ranges {
			ranges[i] = run.Share(i, len(ranges))
		}
		for range 2 { // a builder is used again
			clear(w.model)
			total := 0
			for i, set := range w.batch(2000, ranges...) {
				own := w.model.where(within(ranges[i]))
				if err := w.check(own, set); err != nil {
					return fmt.Errorf("range %v: %w", ranges[i], err)
				}
				total += len(own)
			}
			if total != len(w.model) {
				return fmt.Errorf("%v hold %d of %d cells", ranges, total, len(w.model))
			}
		}
		return nil
	})
}

// Whatever is done to a set, it reads as the model does.
func TestALifeOfASet(t *testing.T) {
	eachSeed(t, 30, func(w *world) error {
		set, cache := w.open(nil, run.All)
		for step := range 25 {
			fresh := w.batch(1<<w.IntN(11), run.All)[0]
			if err := w.check(w.model, set, fresh); err != nil {
				return fmt.Errorf("step %d: %w", step, err)
			}
			switch set.AddAll(fresh); w.IntN(8) {
			case 0:
				before := w.pane()
				set.Drop(before.Lane, before.Start)
				w.model = w.model.where(func(c cell) bool { return c.pane.Lane != before.Lane || c.pane.Start >= before.Start })
			case 1, 2:
				locations, err := w.snapshot(set)
				if err = cmp.Or(err, cache.Err()); err != nil {
					return err
				}
				if set, cache = w.open(locations, run.All); set.Memory() != 0 {
					return fmt.Errorf("a stored set holds %d bytes", set.Memory())
				}
			default:
				set.Tidy(merge, 2+w.IntN(4))
			}
		}
		if err := cmp.Or(w.check(w.model, set), cache.Err()); err != nil {
			return err
		}
		for lane := range uint8(3) {
			set.Drop(lane, math.MaxInt64)
		}
		if !set.Empty() || set.Memory() != 0 {
			return fmt.Errorf("%d entries and %d bytes outlive every pane", set.Entries(), set.Memory())
		}
		return nil
	})
}

func TestMergingKeepsSectionsFewAndDropsTombstones(t *testing.T) {
	var set run.Set
	var builder run.Builder
	put := func(pane run.Pane, from, to int, value string) {
		for i := from; i < to; i++ {
			key := fmt.Append(nil, i)
			builder.Add(pane, run.Hash(key), run.Entry{Key: key, Value: []byte(value)})
		}
		set.AddAll(builder.Build(merge, run.All)[0])
	}
	for i := range 1000 {
		put(run.Pane{}, 20*i, 20*i+20, "x")
		set.Tidy(merge, 4)
		if n := len(set.Sections(run.Pane{})); n > 20 {
			t.Fatalf("%d sections after %d batches", n, i+1)
		}
	}
	pane := run.Pane{Lane: run.TombstoneLane}
	put(pane, 0, 100, "x")
	put(pane, 0, 100, "")
	if set.Tidy(merge, 2); set.Sections(pane) != nil {
		t.Error("tombstones are kept with nothing beneath them")
	}
}

func TestARangeOfASnapshotOrOfAPackedSet(t *testing.T) {
	eachSeed(t, 30, func(w *world) error {
		set, keys := w.batch(4000, run.All)[0], run.Share(w.IntN(5), 5)
		want := w.model.where(within(keys))
		locations, err := w.snapshot(set)
		stored, cache := w.open(locations, keys)
		if err = cmp.Or(err, w.check(want, stored), cache.Err()); err != nil {
			return fmt.Errorf("snapshot: %w", err)
		}

		unpacked := new(run.Set)
		for _, packed := range set.Pack() {
			var read run.Packed
			err := wire.Unpack(wire.Pack(nil, &packed), &read)
			section, unpackErr := read.Unpack(run.Filter{Keep: keys, Rewrite: func(dst, value []byte) []byte { return append(append(dst, value...), '!') }})
			if err = cmp.Or(err, unpackErr); err != nil {
				return err
			}
			unpacked.Add(read.Pane, section)
		}
		for c := range want {
			want[c] += "!"
		}
		return w.check(want, unpacked)
	})
}

func TestDueAndSelect(t *testing.T) {
	when := func(value []byte) (int64, bool) {
		return int64(run.Hash(value))<<(len(value)%30) - 1<<31, len(value)%4 != 0
	}
	eachSeed(t, 20, func(w *world) error {
		selected := new(run.Set)
		for pane, section := range w.batch(3000, run.All)[0].All() {
			var want []run.Due
			for c, value := range w.model {
				if at, ok := when([]byte(value)); ok && c.pane == pane {
					want = append(want, run.Due{Time: at, Hash: c.hash()})
				}
			}
			slices.SortFunc(want, run.Due.Compare)
			if got := section.Due(when); !slices.Equal(got, slices.Compact(want)) {
				return fmt.Errorf("pane %v: %d are due, or in another order", pane, len(got))
			}
			selected.Add(pane, section.Select(func(e *run.Entry) bool { return len(e.Sub) == 0 }))
		}
		return w.check(w.model.where(func(c cell) bool { return c.sub == "" }), selected)
	})
}

// A set may read wrongly only if its cache says so.
func TestAFailedReadIsNeverSilent(t *testing.T) {
	down := errors.New("down")
	for name, c := range map[string]struct {
		spoil func(w *world, body []byte) ([]byte, error)
		want  error
	}{
		"an error":     {func(*world, []byte) ([]byte, error) { return nil, down }, down},
		"a short body": {func(_ *world, body []byte) ([]byte, error) { return body[1:], nil }, wire.ErrCorrupt},
		"a flipped bit": {func(w *world, body []byte) ([]byte, error) {
			body = slices.Clone(body)
			body[w.IntN(len(body))] ^= 1 << w.IntN(8)
			return body, nil
		}, wire.ErrCorrupt},
	} {
		t.Run(name, func(t *testing.T) {
			eachSeed(t, 20, func(w *world) error {
				locations, err := w.snapshot(w.batch(1000, run.All)[0])
				set, cache := w.open(locations, run.All)
				cache.Fetch = func(file string, offset, length int) ([]byte, error) {
					return c.spoil(w, w.files[file][offset:][:length])
				}
				if _, scanErr := scanned(run.Scan(set)); err != nil || scanErr != nil || !errors.Is(cache.Err(), c.want) {
					return fmt.Errorf("not the expected failure: %w", errors.Join(cache.Err(), err, scanErr))
				}
				return nil
			})
		})
	}
}

func TestALargeSectionIsReadByRangeInBoundedMemory(t *testing.T) {
	const keys, limit = 12_000, 6 << 20
	w := newWorld(1)
	for i := range keys {
		key, value := fmt.Append(nil, i), make([]byte, 1000)
		for j := range value {
			value[j] = byte(w.Uint32())
		}
		w.model.add(cell{key: string(key)}, string(value))
		w.builder.Add(run.Pane{}, run.Hash(key), run.Entry{Key: key, Value: value})
	}
	locations, err := w.snapshot(w.builder.Build(merge, run.All)[0])
	if err != nil {
		t.Fatal(err)
	}
	for keys, most := range map[run.Range]int{run.All: 4, run.Share(0, 8): 2} { // the index is in the last of three extents
		fetches, set, cache := 0, new(run.Set), run.NewCache(limit)
		cache.Fetch = func(file string, offset, length int) ([]byte, error) {
			fetches++
			return w.fetch(file, offset, length)
		}
		locations[0].Range = keys
		set.Add(run.Pane{}, cache.Open(locations[0], nil))
		got, err := scanned(run.Scan(set))
		if err = cmp.Or(err, cache.Err(), got.differs(w.model.where(within(keys)))); err != nil || fetches > most || cache.Memory() > limit {
			t.Errorf("%v: %d requests, %d bytes in the cache, %v", keys, fetches, cache.Memory(), err)
		}
	}
}

// FuzzStoredSection damages a block, its index or its location, and seals them again.
func FuzzStoredSection(f *testing.F) {
	w := newWorld(2)
	for _, key := range append(twins(), "", "a") {
		w.builder.Add(run.Pane{}, run.Hash([]byte(key)), run.Entry{Key: []byte(key), Sub: []byte(key[:len(key)/5]), Value: []byte("value")})
	}
	sound := w.builder.Build(merge, run.All)[0]
	for range 500 {
		f.Add(uint8(w.IntN(3)), uint16(w.Uint32()), uint8(1), wiretest.Patch(w.Rand))
	}
	f.Fuzz(func(t *testing.T, part uint8, at uint16, cut uint8, patch []byte) {
		damage := func(which uint8, payload []byte) []byte {
			if which == part%3 {
				return wiretest.Splice(payload, at, cut, patch)
			}
			return payload
		}
		w := newWorld(0)
		block := wire.Seal(nil, 'B', damage(0, sound.Pack()[0].Blocks[0]))
		index := wire.Seal(nil, 'I', damage(1, wire.Pack(nil, &blockRef{math.MaxUint32, len(block)})))
		w.files["f"] = slices.Concat(block, index)
		l := run.Location{File: "f", FileSize: len(w.files["f"]), Size: len(w.files["f"]), IndexSize: len(index), Entries: 8, Range: run.All}
		if wire.Unpack(damage(2, wire.Pack(nil, &l)), &l) != nil {
			return
		}
		wiretest.Frugally(t, func() {
			set, _ := w.open([]run.Location{l}, run.All)
			set.Sections(l.Pane)[0].Due(func([]byte) (int64, bool) { return 0, true })
			set.AddAll(sound)
			_ = w.checkFinder(nil, []*run.Set{set}) // any answer will do
			if _, err := w.snapshot(set); err != nil {
				t.Fatal(err)
			}
		})
	})
}

// blockRef is the index of a section with one block.
type blockRef struct {
	last uint32
	size int
}

func (r *blockRef) Fields(c *wire.Codec) {
	blocks := 1
	wire.Uint(c, &blocks)
	wire.Uint(c, &r.last)
	wire.Uint(c, &r.size)
}
