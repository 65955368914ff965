package aggregate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/shared/internal/value"
)

// Arg is what is known of an argument before any row is seen.
type Arg struct {
	Type     value.Type
	Constant bool
	Value    value.Value // if Constant
}

var functions = map[string]func([]Arg) (Func, error){}

// Is reports whether name, in any letter case, is an aggregate function.
func Is(name string) bool { return functions[strings.ToLower(name)] != nil }

// Names returns the names of the aggregate functions, sorted.
func Names() []string { return slices.Sorted(maps.Keys(functions)) }

// Bind checks a call and returns its function. count(*) is count with no arguments.
func Bind(name string, distinct bool, args []Arg) (Func, error) {
	bind := functions[strings.ToLower(name)]
	if bind == nil {
		return Func{}, fmt.Errorf("%s is not an aggregate function", name)
	}
	return bind(args)
}
