// Package dial opens a stream by its address. It links the clients of both Kinesis and Kafka.
package dial

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/tidemark-stream/tidemark/shared/internal/input"
	"github.com/tidemark-stream/tidemark/shared/internal/stream"
)

// AWS returns the settings for AWS. It is called only for Kinesis, and to fetch a secret.
type AWS func(context.Context) (aws.Config, error)

// Reader reads all the partitions of a stream.
func Reader(ctx context.Context, address string, config AWS, o stream.Options) (input.Reader, error) {
	return nil, errors.ErrUnsupported
}
