// Package aggregate holds the aggregate functions, as partial results that merge.
//
// A result is a function of the multiset of rows alone: no order or grouping of Add and Merge changes
// a bit of it. The engine relies on that to recompute what it published instead of storing it.
package aggregate

import "github.com/tidemark-stream/tidemark/shared/internal/value"

// Func is an aggregate function bound to the types of its arguments.
type Func struct {
	Result value.Type
	// Inputs has the type that each argument must be cast to before Add sees it. It can be shorter than the
	// arguments that Bind was given: the rest were constants, such as a percentage, and Add does not want them.
	Inputs []value.Type
	// State names the format of the partial result. Functions with one State read each other's
	// partials, as sum over INT and sum over BIGINT do.
	State string
	New   func() Accumulator
}

// Rows is a selection from a table of values that is stored row after row.
type Rows struct {
	Values []value.Value
	// Starts holds, for each selected row, where it begins in Values.
	Starts []int32
	// Args holds, for each argument, its column in a row.
	Args []int
}

// Accumulator computes one group at a time, and is reused for the next. It may borrow from the
// rows and partials it is given until Reset.
type Accumulator interface {
	Reset()
	Add(rows Rows)
	// Merge adds a partial that Append wrote. It fails only on damaged bytes.
	Merge(partial []byte) error
	// Append appends the partial result.
	Append(dst []byte) []byte
	// Result is valid until the next call. It fails where Spark would, as on overflow.
	Result() (value.Value, error)
}
