package workload

import (
	"iter"
	"slices"
)

// Row is a result with each column as a number: milliseconds, cents, the number of a user or the index of a type.
type Row [5]int64

// Answer returns the result of the query over all the records at once, in order.
func (w *Workload) Answer(records iter.Seq[Record]) []Row {
	rows := w.answer(records)
	sortRows(rows)
	return rows
}

func sortRows(rows []Row) {
	slices.SortFunc(rows, func(a, b Row) int { return slices.Compare(a[:], b[:]) })
}

type (
	group struct{ start, key int64 }
	total struct{ count, cents int64 }
)

func totals(records iter.Seq[Record], size, slide int64, key func(Record) int64) map[group]total {
	groups := map[group]total{}
	for r := range records {
		for start := r.Time - r.Time%slide; r.Source() == Events && start+size > r.Time; start -= slide {
			g := group{start, key(r)}
			t := groups[g]
			groups[g] = total{t.count + 1, t.cents + int64(r.Cents)}
		}
	}
	return groups
}

func totalsByType(records iter.Seq[Record]) (rows []Row) {
	for g, t := range totals(records, 5*minute, minute, func(r Record) int64 { return int64(r.Type) }) {
		rows = append(rows, Row{g.start, g.start + 5*minute, g.key, t.count, t.cents})
	}
	return rows
}

func totalsByUser(records iter.Seq[Record]) (rows []Row) {
	for g, t := range totals(records, 10*minute, 5*minute, func(r Record) int64 { return int64(r.User) }) {
		rows = append(rows, Row{g.start, g.start + 10*minute, g.key, t.cents, t.count})
	}
	return rows
}

func sessionsByUser(records iter.Seq[Record]) (rows []Row) {
	const gap = 5 * minute
	users := map[int32][]int64{}
	for r := range records {
		if r.Source() == Events {
			users[r.User] = append(users[r.User], r.Time)
		}
	}
	for user, times := range users {
		slices.Sort(times)
		for i, at := range times {
			if i == 0 || at > times[i-1]+gap {
				rows = append(rows, Row{at, 0, int64(user)})
			}
			session := &rows[len(rows)-1]
			session[1], session[3] = at+gap, session[3]+1
		}
	}
	return rows
}

func eventsNearOrders(records iter.Seq[Record]) (rows []Row) {
	orders := map[int32][]Record{}
	for r := range records {
		if r.Source() == Orders {
			orders[r.User] = append(orders[r.User], r)
		}
	}
	for e := range records {
		for _, o := range orders[e.User] {
			if e.Source() == Events && o.Time-10*minute <= e.Time && e.Time <= o.Time+5*minute {
				rows = append(rows, Row{o.Order, int64(e.User), int64(e.Type), e.Time})
			}
		}
	}
	return rows
}
