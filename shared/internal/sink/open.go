// Package sink opens the sinks that a pipeline names. It links every sink's client library,
// so only the programs that deliver results import it.
package sink

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsdynamodb "github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/tidemark-stream/tidemark/shared/internal/change"
	"github.com/tidemark-stream/tidemark/shared/internal/pipeline"
	"github.com/tidemark-stream/tidemark/shared/internal/sink/console"
	"github.com/tidemark-stream/tidemark/shared/internal/sink/dynamodb"
)

// Env is what a host lends to the sinks.
type Env struct {
	// AWS is called only for a sink on AWS. If it sets BaseEndpoint, S3 is addressed by path.
	AWS func(ctx context.Context) (aws.Config, error)
	// Table and Bucket are the stack's own, for the sinks that name none.
	Table, Bucket string
	Console       io.Writer
	// Secret returns the text of a Secrets Manager secret. It is called only for a sink that names one.
	Secret func(ctx context.Context, name string) (string, error)
}

// Open returns a sink. It does not connect, so a service that is down fails Write and not Open.
// A sink that holds connections is an io.Closer.
func Open(ctx context.Context, spec pipeline.Sink, env Env) (change.Sink, error) {
	switch spec.Kind {
	case "console":
		return console.New(env.Console), nil
	case "dynamodb":
		config, err := env.AWS(ctx)
		if err != nil {
			return nil, err
		}
		return dynamodb.New(awsdynamodb.NewFromConfig(config), cmp.Or(spec.Table, env.Table)), nil
	}
	return nil, fmt.Errorf("sink %s: unknown kind %q", spec.Name, spec.Kind)
}
