package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
)

// table prints each line as soon as it is known.
type table struct{ out io.Writer }

func (t table) line(what, measured, target, verdict string) {
	fmt.Fprintf(t.out, "| %s | %s | %s | %s |\n", what, measured, target, verdict)
}

func (t table) header() {
	t.line("What", "Measured", "Target", "Met")
	t.line("---", "---", "---", "---")
}

// note adds a figure that has no target.
func (t table) note(what, measured string) { t.line(what, measured, "", "") }

func (t table) judge(what, measured, target string, met bool) {
	verdict := "**no**"
	if met {
		verdict = "yes"
	}
	t.line(what, measured, target, verdict)
}

// median returns the median of one figure of several runs.
func median[T any, F cmp.Ordered](runs []T, figure func(T) F) F {
	figures := make([]F, len(runs))
	for i, r := range runs {
		figures[i] = figure(r)
	}
	slices.Sort(figures)
	return figures[len(figures)/2]
}

// repeat measures n times.
func repeat[T any](n int, measure func() (T, error)) ([]T, error) {
	runs := make([]T, n)
	for i := range runs {
		var err error
		if runs[i], err = measure(); err != nil {
			return nil, err
		}
	}
	return runs, nil
}
