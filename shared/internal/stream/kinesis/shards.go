// Package kinesis reads and writes a Kinesis stream.
package kinesis

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/tidemark-stream/tidemark/shared/internal/store/awsretry"
	"github.com/tidemark-stream/tidemark/shared/internal/stream"
)

// OpenShards returns the ids of the shards that can still get records.
func OpenShards(ctx context.Context, client *kinesis.Client, address stream.Address) ([]string, error) {
	shards, err := listShards(ctx, client, address)
	var open []string
	for _, s := range shards {
		if isOpen(s) {
			open = append(open, aws.ToString(s.ShardId))
		}
	}
	return open, err
}

func isOpen(s types.Shard) bool {
	return s.SequenceNumberRange == nil || s.SequenceNumberRange.EndingSequenceNumber == nil
}

func listShards(ctx context.Context, client *kinesis.Client, address stream.Address) ([]types.Shard, error) {
	var shards []types.Shard
	for in := (&kinesis.ListShardsInput{StreamName: &address.Name, StreamARN: arn(address)}); ; {
		out, err := client.ListShards(ctx, in)
		if err != nil {
			return nil, explain(err, "list the shards of", client, address)
		}
		if shards = append(shards, out.Shards...); out.NextToken == nil {
			return shards, nil
		}
		in = &kinesis.ListShardsInput{NextToken: out.NextToken, StreamARN: arn(address)}
	}
}

func arn(address stream.Address) *string {
	if address.ARN == "" {
		return nil
	}
	return &address.ARN
}

// explain names the step that failed, and gives the mend for a stream that is missing. It keeps nil.
func explain(err error, step string, client *kinesis.Client, address stream.Address) error {
	if _, missing := errors.AsType[*types.ResourceNotFoundException](err); missing {
		return fmt.Errorf("there is no stream %q in %s: check the name and AWS_REGION", address.Name, client.Options().Region)
	}
	return awsretry.Wrap(err, step, address.Name)
}
