package input

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark-stream/tidemark/shared/internal/decode"
	"github.com/tidemark-stream/tidemark/shared/internal/record"
)

// ErrChanged marks an input that is not what the stored state was read from.
var ErrChanged = errors.New("the input has changed since it was read")

var errReadTooSoon = errors.New("an earlier run read the start of this line before the rest was written, and may have counted it")

const startAgain = "restore it, or start again with new state"

// replay is how far a resumed input has come in finding its place. It checks the file's first
// record, seeks to the bookmark's, checks that too, and passes over any more up to the cursor.
type replay struct {
	cursor int64
	again  bool      // the record at the cursor is wanted too
	stored *bookmark // nil if there is none
	stage  stage
}

type stage uint8

const (
	atFirst stage = iota
	atBookmark
	beforeCursor
)

// Resume makes the input go on after a stored cursor. Call it before Next. The bookmark is that of
// the batch which held the cursor's record. Without one, the cursor's file is read again up to there.
//
// Resume or Next fails with ErrChanged if records would be lost or counted twice. A pipe that starts
// with the same record as before is the same data again. Any other pipe, and any socket, is new data.
func (in *Input) Resume(cursor record.Position, note []byte) error {
	if cursor == (record.Position{}) {
		return nil
	}
	r := &replay{cursor: cursor.N, stage: beforeCursor}
	if in.logs != nil {
		in.logs.cursor, r.cursor, r.again = cursor, cursor.N/perEnvelope, true
	}
	if len(note) > 0 {
		var err error
		if r.stored, err = readBookmark(note); err != nil {
			return fmt.Errorf("%s: %w", in.path, err)
		}
		r.stage = atFirst
	}
	if in.Live() != (cursor.Seq == "") {
		return fmt.Errorf("%s: %w: one of the two is a file and the other a pipe or socket; start again with new state", in.path, ErrChanged)
	}
	in.replay = r
	if in.Live() {
		return in.replaySample()
	}
	if r.stored != nil && r.stored.n > r.cursor {
		in.seam = record.Position{Seq: cursor.Seq, N: r.stored.n}
	}
	return in.resumeFile(cursor.Seq)
}

// replaySample puts the records that Sample has taken from a live input through the replay.
func (in *Input) replaySample() error {
	records, spots := in.records, in.spots
	in.records, in.spots, in.n = nil, nil, 0
	for i, r := range records {
		if err := in.add(r.Data, spots[i], r.Fault); err != nil {
			return err
		}
	}
	return nil
}

func (in *Input) resumeFile(name string) error {
	if in.framer != nil { // it has been sampled
		if err := in.framer.source.Close(); err != nil {
			return err
		}
	}
	in.framer, in.records, in.spots, in.served, in.mark = nil, nil, nil, 0, bookmark{}
	in.read.Store(0)
	index, found := slices.BinarySearchFunc(in.files, name, func(f file, name string) int { return cmp.Compare(f.name, name) })
	for _, f := range in.files[:index] {
		in.mark.earlier.add(f)
		in.read.Add(f.size)
	}
	in.index = index

	stored := in.replay.stored
	if stored != nil {
		if f, ok := stored.earlier.stranger(in.files[:index], in.mark.earlier); ok {
			return fmt.Errorf("%s: %w: a file is new or has another size, and sorts before %s, where reading had come to; "+
				"put new records in a file that sorts after that, or start again with new state", f.path, ErrChanged, name)
		}
	}
	if !found {
		if stored == nil || !stored.finished || stored.n > in.replay.cursor {
			return fmt.Errorf("%s: %w: %s is missing, and had not been read to its end; %s", in.path, ErrChanged, name, startAgain)
		}
		in.replay = nil
	}
	return nil
}

// replayed takes a record that has just been cut, and reports whether it comes after the cursor.
func (in *Input) replayed(rec *record.Record, began spot) (isNew bool, err error) {
	r, data := in.replay, rec.Data
	switch {
	case in.socket, in.Live() && r.stage == atFirst && r.stored.first != fingerprintOf(data):
		if in.mark.base = r.cursor; r.stored != nil {
			in.mark.base = max(r.cursor, r.stored.n)
		}
		in.n = max(in.n, in.mark.base+1)
	case r.stage == atFirst:
		if !r.stored.first.starts(data) {
			return false, in.changed("its first record is another")
		}
		in.mark.base = r.stored.base
		if r.stored.n <= r.cursor {
			in.framer.seek(r.stored.spot)
			r.stage = atBookmark
		} else {
			in.n, r.stage = max(in.n, r.stored.base+1), beforeCursor
		}
		return in.replayed(rec, began)
	case r.stage == atBookmark && began.offset < r.stored.spot.offset:
		return false, nil
	case r.stage == atBookmark:
		if !r.stored.last.starts(data) {
			return false, in.changed(fmt.Sprintf("line %d is not the record that was read there", r.stored.spot.line))
		}
		if in.n, r.stage = r.stored.n, beforeCursor; r.stored.last.size == uint64(len(data)) {
			return in.replayed(rec, began)
		}
		in.n++ // the record had been read unfinished, and now comes whole
		if in.framer.couldHaveCounted(data[:r.stored.last.size]) {
			rec.Fault = errReadTooSoon
		}
		return in.replayed(rec, began)
	case in.n < r.cursor, in.n == r.cursor && !r.again:
		return false, nil
	}
	in.replay = nil
	return true, nil
}

// couldHaveCounted reports whether the start of a record may have passed for a whole one.
func (f *framer) couldHaveCounted(start []byte) bool {
	if f.format == decode.CSV {
		_, cells, open := decode.ScanCSV(start, f.layout.Delimiter, f.layout.Width)
		return !open && cells >= f.layout.Width
	}
	return f.format == decode.Text
}

// replayEnded is called at the end of a file, which must not come before the cursor.
func (in *Input) replayEnded() error {
	switch r := in.replay; {
	case r == nil, in.Live() && in.n == 0:
	case r.stage == atBookmark && r.stored.last.size == 0: // an array that had been left open is closed
	case r.stage != beforeCursor || in.n < r.cursor:
		return in.changed("it ends before the place that reading had come to")
	}
	in.replay = nil
	return nil
}

func (in *Input) changed(how string) error {
	in.failed = fmt.Errorf("%s: %w: %s; %s", in.files[in.index].path, ErrChanged, how, startAgain)
	return in.failed
}
