package workload

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"
)

// column reads a cell of a result.
type column func(string) (int64, error)

func parseInt(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) }

func parseTime(text string) (int64, error) {
	t, err := time.Parse(time.RFC3339Nano, text)
	return t.UnixMilli(), err
}

// parseCents allows a sum of doubles to be off by one part in 10⁹.
func parseCents(text string) (int64, error) {
	amount, err := strconv.ParseFloat(text, 64)
	cents := math.Round(amount * 100)
	if err == nil && !(math.Abs(amount*100-cents) <= cents*1e-9) {
		err = fmt.Errorf("%s is no sum of cents", text)
	}
	return int64(cents), err
}

// Cell reads the text of a result's i-th column.
func (w *Workload) Cell(i int, text string) (int64, error) { return w.columns[i](text) }

// Check compares a table in CSV, with a header and in any order, with the answer.
func (w *Workload) Check(table io.Reader, answer []Row) error {
	reader := csv.NewReader(table)
	reader.ReuseRecord, reader.FieldsPerRecord = true, len(w.columns)
	if _, err := reader.Read(); err != nil {
		return fmt.Errorf("read the header: %w", err)
	}
	rows := make([]Row, 0, len(answer))
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return w.Compare(rows, answer)
		}
		var row Row
		for i := 0; err == nil && i < len(cells); i++ {
			row[i], err = w.Cell(i, cells[i])
		}
		if err != nil {
			return fmt.Errorf("row %d of %s: %w", len(rows)+1, w.Name, err)
		}
		rows = append(rows, row)
	}
}

// Compare sorts the rows, and names the first that differs from the answer.
func (w *Workload) Compare(rows, answer []Row) error {
	sortRows(rows)
	for i := range min(len(rows), len(answer)) {
		if rows[i] != answer[i] {
			return fmt.Errorf("%s has %v where the batch answer has %v", w.Name, rows[i], answer[i])
		}
	}
	if len(rows) != len(answer) {
		return fmt.Errorf("%s has %d rows, and the batch answer %d", w.Name, len(rows), len(answer))
	}
	return nil
}
