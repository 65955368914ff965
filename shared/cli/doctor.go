package cli

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark-stream/tidemark/shared/internal/decode"
	"github.com/tidemark-stream/tidemark/shared/internal/engine"
	"github.com/tidemark-stream/tidemark/shared/internal/plan"
	"github.com/tidemark-stream/tidemark/shared/internal/record"
	"github.com/tidemark-stream/tidemark/shared/internal/suggest"
)

// A run that goes on for so long gets its warnings then, and not only at its end.
const examineAfter = 5 * time.Second

// doctor watches what ingest makes of the records, and warns of input that is probably being misread.
type doctor struct {
	stderr  *notices
	records atomic.Uint64

	mu      sync.Mutex
	sources []*patient
}

// patient is what has been seen of one source.
type patient struct {
	*plan.Source
	since        time.Time // of its first record
	events, dead int
	reason       string   // of the first dead letter
	seen         []bool   // by column of Read
	fields       []string // that its first records have; looked up only if a column is missing there
	examined     bool
}

func newDoctor(p *plan.Plan, stderr *notices) *doctor {
	d := &doctor{stderr: stderr}
	for _, source := range p.Sources {
		d.sources = append(d.sources, &patient{Source: source, seen: make([]bool, len(source.Read))})
	}
	return d
}

func (d *doctor) observe(batch *record.Batch, got engine.Ingested) {
	d.records.Add(uint64(len(batch.Records)))
	if got.Events+got.Dead == 0 {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.sources {
		if s.Name != batch.Partition.Source || s.examined {
			continue
		}
		s.events, s.dead = s.events+got.Events, s.dead+got.Dead
		if s.reason == "" {
			s.reason = got.Reason
		}
		for i, seen := range got.Seen[:min(len(got.Seen), len(s.seen))] {
			s.seen[i] = s.seen[i] || seen
		}
		if s.since.IsZero() {
			s.since = time.Now()
			if slices.Contains(s.seen, false) {
				s.fields = fieldsOf(*batch, s.Source)
			}
		}
		if time.Since(s.since) > examineAfter && s.events+s.dead >= 10 {
			d.examine(s, " so far")
		}
	}
}

func fieldsOf(batch record.Batch, source *plan.Source) []string {
	batch.Records = batch.Records[:min(len(batch.Records), 100)]
	if batch.Format == "" {
		batch.Format = source.Format
	}
	inferred, err := decode.Infer(batch, source.Reading)
	if err != nil {
		return nil // the dead letters say why
	}
	return inferred.Schema.Names()
}

// conclude gives the warnings that are still due.
func (d *doctor) conclude() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.sources {
		if !s.examined && !s.since.IsZero() {
			d.examine(s, "")
		}
	}
}

func (d *doctor) examine(s *patient, soFar string) {
	spare := slices.DeleteFunc(slices.Clone(s.fields), func(name string) bool { return s.Schema.Index(name) >= 0 })
	for i, column := range s.Read {
		if s.seen[i] || s.events == 0 && s.fields == nil { // then no record was understood at all
			continue
		}
		hint := suggest.Hint(column.Name, spare)
		if _, near := suggest.Nearest(column.Name, spare); !near && len(spare) > 0 && !slices.Contains(s.seen, true) {
			hint = fmt.Sprintf("; nor any other of the schema. If the events lie within a field such as %q, "+
				"declare that as a STRUCT, or as an ARRAY to explode: `tidemark infer` shows how", spare[len(spare)-1])
		} else if hint == "" {
			hint = "; check the schema against `tidemark infer`"
		}
		d.stderr.warnf("no record of %s%s has the column %q, so it is always null%s", s.Name, soFar, column.Name, hint)
		s.examined = true
	}
	if s.dead > s.events {
		d.stderr.warnf("most records of %s%s are dead letters (%s of %s). The first: %s. %s",
			s.Name, soFar, count(s.dead), count(s.dead+s.events), s.reason, s.likelyCause())
		s.examined = true
	}
}

func (s *patient) likelyCause() string {
	key := "sources." + s.Name
	column := s.Read.Index(s.EventTime)
	switch {
	case !slices.Contains(s.seen, true) && len(s.fields) == 0:
		return fmt.Sprintf("Probably the input has another format: set %s.format to json, csv or text", key)
	case column >= 0 && !s.seen[column]:
		return fmt.Sprintf("Probably the event time has another name: check %s.event_time and the schema", key)
	default:
		return fmt.Sprintf("Probably a column has another type, or times another layout: compare %s.schema with `tidemark infer`, or set time_format", key)
	}
}
