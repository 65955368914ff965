package aggregate

import (
	"errors"
	"math"

	"github.com/tidemark-stream/tidemark/shared/internal/value"
)

// percentages is the constant second argument of a percentile: one number, or an array of them.
type percentages struct {
	of    []float64
	array bool
}

func constantPercentages(arg Arg) (percentages, error) {
	p, each := percentages{array: arg.Type.Kind == value.Array}, []Arg{arg}
	if p.array {
		each = nil
		for _, item := range arg.Value.List() {
			each = append(each, Arg{Type: *arg.Type.Elem, Constant: true, Value: item})
		}
	}
	valid := arg.Constant && !arg.Value.IsNull()
	for _, one := range each {
		f, ok := constantNumber(one)
		valid = valid && ok && f >= 0 && f <= 1
		p.of = append(p.of, f)
	}
	if !valid {
		return p, errors.New("needs a constant between 0 and 1 as its percentage, or an array of them")
	}
	return p, nil
}

func (p percentages) resultType(of value.Type) value.Type {
	if p.array {
		return value.ArrayOf(of)
	}
	return of
}

// pick applies at to each percentage of the values.
func (p percentages) pick(values []tally, at func(values []tally, n uint64, percentage float64) value.Value) value.Value {
	var n uint64
	for _, t := range values {
		n += t.count
	}
	if len(values) == 0 || len(p.of) == 0 {
		return value.Null
	}
	if !p.array {
		return at(values, n, p.of[0])
	}
	items := make([]value.Value, len(p.of))
	for i, percentage := range p.of {
		items[i] = at(values, n, percentage)
	}
	return value.OfList(items)
}

// nth returns the value that has this many before it, or the last.
func nth(values []tally, before uint64) value.Value {
	for _, t := range values {
		if before < t.count {
			return t.value
		}
		before -= t.count
	}
	return values[len(values)-1].value
}

func bindMedian(args []Arg) (Func, error) {
	return bindPercentile([]Arg{args[0], {Type: double, Constant: true, Value: value.OfFloat(0.5)}})
}

func bindPercentile(args []Arg) (Func, error) {
	p, err := constantPercentages(args[1])
	if err != nil {
		return Func{}, err
	}
	empty := bag{types: []value.Type{double}, counted: true}
	return Func{Result: p.resultType(double), Inputs: empty.types, State: empty.state(), New: func() Accumulator {
		return &percentile{empty, p}
	}}, needNumber(args[0].Type)
}

type percentile struct {
	bag
	percentages percentages
}

func (p *percentile) Result() (value.Value, error) {
	values, err := p.tally()
	return p.percentages.pick(values, interpolate), err
}

func interpolate(values []tally, n uint64, percentage float64) value.Value {
	position := float64(float64(n-1) * percentage)
	below, above := math.Floor(position), math.Ceil(position)
	low, high := nth(values, uint64(below)).Float(), nth(values, uint64(above)).Float()
	if below == above || low == high {
		return value.OfFloat(low)
	}
	// The conversions forbid a fused multiply-add, which would round differently on arm64.
	return value.OfFloat(float64((above-position)*low) + float64((position-below)*high))
}

// nearestRank returns the least value that at least this share of the values do not exceed.
func nearestRank(values []tally, n uint64, percentage float64) value.Value {
	return nth(values, uint64(max(math.Ceil(percentage*float64(n)), 1))-1)
}
