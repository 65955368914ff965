package datetime

import (
	"errors"
	"time"
)

// Parser reads times in every common form.
type Parser struct {
	Unit    time.Duration
	Zone    *time.Location
	Pattern *Pattern
}

// Timestamp reads a time.
func (p *Parser) Timestamp(s string) (int64, error) { return 0, errors.ErrUnsupported }

// Cast reads a timestamp as Spark's CAST does.
func Cast(s string, zone *time.Location) (int64, bool) { return 0, false }

// CastDate reads a date as Spark's CAST does.
func CastDate(s string) (int64, bool) { return 0, false }

// Pattern is a compiled Spark datetime pattern.
type Pattern struct{}

// Compile compiles a pattern.
func Compile(pattern string) (*Pattern, error) { return nil, errors.ErrUnsupported }

// Append appends a timestamp as the clocks of a zone show it.
func (p *Pattern) Append(dst []byte, micros int64, zone *time.Location) []byte { return dst }

// Parse reads a timestamp, in this zone unless it names one.
func (p *Pattern) Parse(s string, zone *time.Location) (int64, error) {
	return 0, errors.ErrUnsupported
}
