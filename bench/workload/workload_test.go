package workload

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func TestTrafficIsAsDescribed(t *testing.T) {
	traffic := Traffic{Events: 100_000, Rate: 10, Users: 1000, Hot: 0.3, Late: 0.05}
	counts := map[string]float64{}
	for r := range traffic.All() {
		switch behind := r.Arrival - r.Time; {
		case r.Source() == Orders:
			counts["orders"]++
			continue
		case r.Late():
			counts["late"]++
		case behind >= 2*minute && behind < 5*minute:
			counts["minutes behind"]++
		case behind >= 0 && behind < 2*second:
			counts["prompt"]++
		}
		if r.User == 999 {
			counts["hot"]++
		}
	}
	for what, share := range map[string]float64{"orders": 0.1, "late": 0.05, "minutes behind": 0.01, "prompt": 0.94, "hot": 0.3} {
		if got := counts[what] / 100_000; math.Abs(got/share-1) > 0.1 {
			t.Errorf("%s: a share of %g, want %g", what, got, share)
		}
	}
}

func TestAFolderKeepsItsRecords(t *testing.T) {
	traffic, folder := Traffic{Events: 2000, Rate: 2, Users: 50}, Folder(t.TempDir())
	if err := folder.Write(traffic.All()); err != nil {
		t.Fatal(err)
	}
	records, err := folder.Read()
	if err != nil {
		t.Fatal(err)
	}
	for _, w := range All {
		if want := w.Answer(traffic.All()); len(want) == 0 || !slices.Equal(w.Answer(slices.Values(records)), want) {
			t.Errorf("%s has another answer than its %d rows", w.Name, len(want))
		}
	}
}

func TestCheckRefusesAnyOtherTable(t *testing.T) {
	const (
		first  = "2025-12-31T23:55:00Z,2026-01-01T00:05:00Z,user-7,3.5,2\n"
		second = "2026-01-01T00:00:00Z,2026-01-01T00:10:00Z,user-7,3.5,2\n"
	)
	answer := ByUser.Answer(slices.Values([]Record{{Time: Start, Order: -1, User: 7, Cents: 100}, {Time: Start + 1, Order: -1, User: 7, Cents: 250}}))
	for table, right := range map[string]bool{
		first + second:          true,
		second + first:          true,
		first:                   false,
		first + second + second: false,
		first + strings.Replace(second, "3.5", "3.501", 1): false,
		first + strings.Replace(second, "3.5", "NaN", 1):   false,
		first + strings.Replace(second, "-7", "-8", 1):     false,
	} {
		if err := ByUser.Check(strings.NewReader("start,end,user_id,total,count\n"+table), answer); (err == nil) != right {
			t.Errorf("%v for\n%s", err, table)
		}
	}
}
