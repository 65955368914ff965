package plan

import (
	"errors"

	"github.com/tidemark-stream/tidemark/shared/internal/pipeline"
	"github.com/tidemark-stream/tidemark/shared/internal/process"
	"github.com/tidemark-stream/tidemark/shared/internal/value"
)

// Env is what a pipeline refers to outside its file.
type Env struct {
	Handlers map[string]process.Handler
	// Table returns a table's rows, which the plan keeps. It is called once for each table that the query reads.
	// If it is nil, every table is empty: enough to check or explain a pipeline.
	Table func(pipeline.Table) ([]value.Row, error)
}

// Compile checks a pipeline's query and plans it. Every source that the query reads must have a schema by now.
// A mistake in the pipeline is a *pipeline.Error. An error of env.Table is returned wrapped.
func Compile(p *pipeline.Pipeline, env Env) (*Plan, error) { return nil, errors.ErrUnsupported }

// Explain describes the plan, function by function.
func (p *Plan) Explain() string { return "" }

type notes struct{ back string }

func (notes) filters() string { return "" }
