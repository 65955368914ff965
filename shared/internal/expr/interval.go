package expr

import (
	"errors"
	"math"
	"strings"

	"github.com/tidemark-stream/tidemark/shared/internal/datetime"
	"github.com/tidemark-stream/tidemark/shared/internal/sql"
	"github.com/tidemark-stream/tidemark/shared/internal/value"
)

// family tells Spark's three kinds of interval apart.
type family int

const (
	mixed family = iota
	yearMonth
	dayTime
)

func familyOf(t value.Type) family {
	switch from, _ := t.Units(); {
	case from == 0:
		return mixed
	case from <= value.Month:
		return yearMonth
	default:
		return dayTime
	}
}

// widest returns the type of a family that has all of its units.
func (f family) widest() value.Type {
	return [...]value.Type{value.Of(value.Interval), yearMonthType, dayTimeType}[f]
}

// length returns an interval of one family in its months or microseconds.
func (f family) length(v value.Value) int64 {
	months, micros := v.Interval()
	if f == yearMonth {
		return int64(months)
	}
	return micros
}

// of is the inverse of length.
func (f family) of(n int64) (value.Value, bool) {
	if f == yearMonth {
		return value.OfInterval(int32(n), 0), fits(n, value.Int)
	}
	return value.OfInterval(0, n), true
}

func intervalTypeOf(v value.Value) value.Type {
	switch months, micros := v.Interval(); {
	case months != 0 && micros != 0:
		return mixed.widest()
	case months != 0:
		return yearMonthType
	case micros%datetime.Day == 0:
		return value.IntervalOf(value.Day, value.Day)
	default:
		return dayTimeType
	}
}

// timeArithmetic binds an operator that has a date, a timestamp or an interval on one side at least.
func (c *call) timeArithmetic(symbol string) (builder, error) {
	// Operands that commute are put in one order: a time comes first, and so does an interval that is scaled.
	if symbol == "*" && c.kind(1) == value.Interval ||
		symbol == "+" && (temporal(c.kind(1)) || c.kind(0) == value.Interval && c.kind(1) != value.Interval) {
		c.args[0], c.args[1] = c.args[1], c.args[0]
	}
	left, right := c.kind(0), c.kind(1)
	untyped := func(k value.Kind) bool { return k == value.String || k == value.Void }
	additive, add := symbol == "+" || symbol == "-", addInts
	if symbol == "-" {
		add = subtractInts
	}
	switch {
	case additive && left == value.Interval && right == value.Interval:
		c.typ, _ = CommonType(c.args[0].typ, c.args[1].typ)
		return c.binary(func(x, y value.Value) (value.Value, error) { return addIntervals(x, y, add) }), nil
	case additive && right == value.Interval && (temporal(left) || untyped(left)):
		return c.shiftTime(add)
	case additive && left == value.Date && (right.Integral() || symbol == "+" && untyped(right)):
		c.typ = dateType
		return c.binary(func(x, y value.Value) (value.Value, error) { return checkedDate(add(x.Int(), y.Int())) }), c.coerce(dateType, intType)
	case symbol == "+" && left == value.Timestamp && right == value.Void:
		return c.defined(Literal(timestampType, value.Null), nil)
	case symbol == "-" && (temporal(left) || untyped(left)) && (temporal(right) || untyped(right)):
		t, unit := timestampType, int64(1)
		if c.typ = dayTimeType; left != value.Timestamp && right != value.Timestamp {
			t, unit, c.typ = dateType, datetime.Day, value.IntervalOf(value.Day, value.Day)
		}
		return c.binary(func(x, y value.Value) (value.Value, error) {
			n, ok := subtractInts(x.Int(), y.Int())
			micros, narrow := multiplyInts(n, unit)
			return checkedInterval(0, micros, ok && narrow)
		}), c.coerce(t, t)
	case left == value.Interval && right == value.Interval && (symbol == "/" || symbol == "div"):
		return c.divideIntervals(symbol == "div")
	case left == value.Interval && (right.Numeric() || untyped(right)) && (symbol == "*" || symbol == "/"):
		return c.scaleInterval(symbol == "/")
	default:
		return nil, c.wrongTypes()
	}
}

func checkedInterval(months, micros int64, ok bool) (value.Value, error) {
	if !ok || !fits(months, value.Int) {
		return value.Null, errOverflow
	}
	return value.OfInterval(int32(months), micros), nil
}

func checkedDate(days int64, ok bool) (value.Value, error) {
	return checked(days, ok && fits(days, value.Int))
}

func addIntervals(x, y value.Value, add func(x, y int64) (int64, bool)) (value.Value, error) {
	months, _ := add(yearMonth.length(x), yearMonth.length(y))
	micros, ok := add(dayTime.length(x), dayTime.length(y))
	return checkedInterval(months, micros, ok)
}

// splitTimestamp returns the date and the time of day.
func splitTimestamp(micros int64) (days, clock int64) {
	days = datetime.FloorDiv(micros, datetime.Day)
	return days, micros - days*datetime.Day
}

func joinTimestamp(days, clock int64) (int64, bool) {
	midnight, ok := multiplyInts(days, datetime.Day)
	micros, narrow := addInts(midnight, clock)
	return micros, ok && narrow
}

func addMonths(micros, months int64) (int64, bool) {
	if months == 0 || !fits(months, value.Int) {
		return micros, months == 0
	}
	days, clock := splitTimestamp(micros)
	return joinTimestamp(datetime.AddMonths(days, int(months)), clock)
}

// shiftTime binds a time plus or minus an interval. A date stays one unless the interval's type has units below a day.
func (c *call) shiftTime(add func(x, y int64) (int64, bool)) (builder, error) {
	if c.kind(0) == value.String {
		if err := c.coerce(timestampType); err != nil {
			return nil, err
		}
		shifted, err := Call(c.name, c.args...)
		if err != nil {
			return nil, err
		}
		return c.defined(Coerce(shifted, stringType))
	}
	if _, to := c.args[1].typ.Units(); c.kind(0) == value.Date && to <= value.Day {
		c.typ = dateType
		return c.binary(func(x, y value.Value) (value.Value, error) {
			months, _ := add(0, yearMonth.length(y))
			if micros := dayTime.length(y); micros%datetime.Day == 0 {
				return checkedDate(add(datetime.AddMonths(x.Int(), int(months)), micros/datetime.Day))
			}
			return value.Null, errors.New("a date cannot move by part of a day; cast it to a timestamp")
		}), nil
	}
	c.typ = timestampType
	return c.binary(func(x, y value.Value) (value.Value, error) {
		months, _ := add(0, yearMonth.length(y))
		micros, ok := addMonths(x.Int(), months)
		micros, narrow := add(micros, dayTime.length(y))
		return checked(micros, ok && narrow)
	}), c.coerce(timestampType)
}

func (c *call) divideIntervals(whole bool) (builder, error) {
	f := familyOf(c.args[0].typ)
	if f == mixed || f != familyOf(c.args[1].typ) {
		return nil, c.wrongTypes()
	}
	if c.typ = doubleType; whole {
		c.typ = bigintType
	}
	return c.binary(func(x, y value.Value) (value.Value, error) {
		switch {
		case f.length(y) == 0:
			return value.Null, errByZero
		case whole:
			return checked(divideInts(f.length(x), f.length(y)))
		default:
			return double(float64(f.length(x)) / float64(f.length(y)))
		}
	}), nil
}

// scaleInterval binds an interval times or over a number, rounded half away from zero.
func (c *call) scaleInterval(divide bool) (builder, error) {
	by := typeVars{}.resolve("number", c.args[1].typ)
	c.typ = familyOf(c.args[0].typ).widest()
	scale := func(n int64, y value.Value) (int64, bool) {
		var d value.Int128
		var ok bool
		switch {
		case floating(by.Kind) && divide:
			return truncateFloat(math.Round(float64(n) / y.Float()))
		case floating(by.Kind):
			return truncateFloat(math.Round(float64(n) * y.Float()))
		case divide:
			d, ok = value.Int128Of(n).Quo(y.Decimal(), by.Scale)
		default:
			d, ok = value.Int128Of(n).Mul(y.Decimal())
			d, _ = d.Rescale(by.Scale, 0)
		}
		n, narrow := d.Int64()
		return n, ok && narrow
	}
	return c.binary(func(x, y value.Value) (value.Value, error) {
		if divide && value.Compare(&by, y, value.OfInt(0)) == 0 {
			return value.Null, errByZero
		}
		months, monthsOK := scale(yearMonth.length(x), y)
		micros, ok := scale(dayTime.length(x), y)
		return checkedInterval(months, micros, ok && monthsOK)
	}), c.coerce(c.args[0].typ, by)
}

// intervalConverter casts between intervals, and between an interval and a count of its last unit.
func intervalConverter(from, to value.Type) attempt {
	interval := to
	if from.Kind == value.Interval {
		interval = from
	}
	f := familyOf(interval)
	_, unit := interval.Units()
	exact := func(k value.Kind) bool { return k.Integral() || k == value.Decimal }
	count := value.DecimalOf(value.MaxPrecision, 0) // of the unit, or of microseconds as its fraction
	size := unit.Size()
	if unit == value.Second {
		count.Scale, size = 6, 1
	}
	switch {
	case from.Kind == to.Kind && (familyOf(to) == mixed || f == mixed || f == familyOf(to)):
		return func(v value.Value) (value.Value, bool) { return truncateInterval(v, to) }
	case f == mixed:
		return nil
	case exact(to.Kind):
		convert := numberConverter(count, to)
		return func(v value.Value) (value.Value, bool) { return convert(value.OfInt(f.length(v) / size)) }
	case exact(from.Kind):
		return func(v value.Value) (value.Value, bool) {
			d, scaled := v.Decimal().Rescale(from.Scale, count.Scale)
			d, multiplied := d.Mul(value.Int128Of(size))
			n, narrow := d.Int64()
			v, ok := f.of(n)
			return v, ok && scaled && multiplied && narrow
		}
	default:
		return nil
	}
}

// truncateInterval drops what is below a type's last unit. It returns false if v is of the other family.
func truncateInterval(v value.Value, t value.Type) (value.Value, bool) {
	f := familyOf(t)
	if f == mixed {
		return v, true
	}
	months, micros := v.Interval()
	n := f.length(v)
	if _, unit := t.Units(); unit != value.Second {
		n -= n % unit.Size()
	}
	v, _ = f.of(n)
	return v, f == yearMonth && micros == 0 || f == dayTime && months == 0
}

func parseInterval(s string, t value.Type) (value.Value, bool) {
	interval, err := sql.ParseInterval(s)
	if err != nil && familyOf(t) != mixed && !strings.Contains(s, "'") {
		interval, err = sql.ParseInterval(strings.Replace(typeName(t), " ", " '"+s+"' ", 1))
	}
	v, ok := truncateInterval(value.OfInterval(interval.Months, interval.Micros), t)
	return v, ok && err == nil
}

func parseDate(s string) (value.Value, bool) {
	days, ok := datetime.CastDate(s)
	return value.OfInt(days), ok
}

func parseTimestamp(s string) (value.Value, bool) {
	micros, ok := datetime.Cast(s, nil)
	return value.OfInt(micros), ok
}

// timeConverter casts between dates and timestamps, and between timestamps and seconds since the epoch.
func timeConverter(from, to value.Type) attempt {
	switch f, t := from.Kind, to.Kind; {
	case f == value.Date && t == value.Timestamp:
		return func(v value.Value) (value.Value, bool) {
			micros, ok := joinTimestamp(v.Int(), 0)
			return value.OfInt(micros), ok
		}
	case f == value.Timestamp && t == value.Date:
		return func(v value.Value) (value.Value, bool) {
			return value.OfInt(datetime.FloorDiv(v.Int(), datetime.Day)), true
		}
	case f == value.Timestamp && t.Integral():
		return func(v value.Value) (value.Value, bool) {
			seconds := datetime.FloorDiv(v.Int(), datetime.Second)
			return value.OfInt(seconds), fits(seconds, t)
		}
	case f == value.Timestamp && t.Numeric():
		return numberConverter(value.DecimalOf(value.MaxPrecision, 6), to)
	case floating(f) && t == value.Timestamp:
		return func(v value.Value) (value.Value, bool) {
			micros, ok := truncateFloat(v.Float() * datetime.Second)
			return value.OfInt(micros), ok
		}
	case f.Numeric() && t == value.Timestamp:
		return func(v value.Value) (value.Value, bool) {
			d, ok := v.Decimal().Truncate(from.Scale-6).Rescale(min(from.Scale, 6), 6)
			micros, narrow := d.Int64()
			return value.OfInt(micros), ok && narrow
		}
	default:
		return nil
	}
}
