package workload

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Folder holds traffic as JSON Lines, in SOURCE/shard-N.jsonl.
type Folder string

// Files returns the files of a source, one for each shard.
func (f Folder) Files(source string) []string {
	files := make([]string, Shards)
	for n := range files {
		files[n] = filepath.Join(string(f), source, fmt.Sprintf("shard-%d.jsonl", n))
	}
	return files
}

// Write fills the folder.
func (f Folder) Write(records iter.Seq[Record]) (err error) {
	writers := map[string][]*bufio.Writer{}
	for _, source := range []string{Events, Orders} {
		if err := os.MkdirAll(filepath.Join(string(f), source), 0o777); err != nil {
			return err
		}
		for _, path := range f.Files(source) {
			file, failed := os.Create(path)
			if failed != nil {
				return failed
			}
			w := bufio.NewWriterSize(file, 1<<20)
			defer func() { err = errors.Join(err, w.Flush(), file.Close()) }()
			writers[source] = append(writers[source], w)
		}
	}
	for r := range records {
		w := writers[r.Source()][r.Shard]
		if _, err := w.Write(append(r.AppendJSON(w.AvailableBuffer()), '\n')); err != nil {
			return err
		}
	}
	return nil
}

// Read returns the folder's records, file by file and without their arrival.
func (f Folder) Read() ([]Record, error) {
	var records []Record
	for _, path := range slices.Concat(f.Files(Events), f.Files(Orders)) {
		var err error
		if records, err = appendFile(records, path); err != nil {
			return nil, err
		}
	}
	return records, nil
}

func appendFile(records []Record, path string) ([]Record, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for n := 1; lines.Scan(); n++ {
		r, err := parseRecord(lines.Bytes())
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, n, err)
		}
		records = append(records, r)
	}
	return records, lines.Err()
}

func parseRecord(line []byte) (Record, error) {
	fields := struct {
		Order     int64  `json:"order_id"`
		User      string `json:"user_id"`
		Type      string `json:"event_type"`
		Timestamp time.Time
		Amount    float64
	}{Order: -1, Type: Types[0]}
	if err := json.Unmarshal(line, &fields); err != nil {
		return Record{}, err
	}
	user, badUser := parseUser(fields.User)
	kind, badType := parseType(fields.Type)
	return Record{
		Time: fields.Timestamp.UnixMilli(), Order: fields.Order,
		User: int32(user), Type: uint8(kind), Cents: int32(math.Round(fields.Amount * 100)),
	}, errors.Join(badUser, badType)
}

func parseUser(text string) (int64, error) {
	number, ok := strings.CutPrefix(text, "user-")
	if !ok {
		return 0, fmt.Errorf("%q is no user", text)
	}
	return strconv.ParseInt(number, 10, 32)
}

func parseType(text string) (int64, error) {
	if n := slices.Index(Types, text); n >= 0 {
		return int64(n), nil
	}
	return 0, fmt.Errorf("%q is no event type", text)
}
