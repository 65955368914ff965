package dynamodb_test

import (
	"context"
	"errors"
	"testing"

	awsdynamodb "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/tidemark-stream/tidemark/shared/internal/sink/dynamodb"
	"github.com/tidemark-stream/tidemark/shared/internal/sink/sinktest"
	"github.com/tidemark-stream/tidemark/shared/internal/store"
)

type throttled struct{ dynamodb.Client }

func (throttled) PutItem(context.Context, *awsdynamodb.PutItemInput, ...func(*awsdynamodb.Options)) (*awsdynamodb.PutItemOutput, error) {
	return nil, &types.ProvisionedThroughputExceededException{}
}

func TestWriteFailsUnlessEverythingWasWritten(t *testing.T) {
	sink, batch := dynamodb.New(throttled{}, "results"), sinktest.Odd("p")
	if _, err := sink.Write(t.Context(), batch); !errors.Is(err, store.ErrThrottled) {
		t.Errorf("got %v, want throttling", err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := sink.Write(ended, batch); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}
