package kinesis_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/aws"
	awskinesis "github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/tidemark-stream/tidemark/shared/internal/sink/kinesis"
	"github.com/tidemark-stream/tidemark/shared/internal/sink/sinktest"
	"github.com/tidemark-stream/tidemark/shared/internal/store"
)

// stream keeps Kinesis's limits, and throttles every nth record.
type stream struct {
	mu      sync.Mutex
	nth     int
	seen    int
	records [][]byte
}

func (s *stream) PutRecords(_ context.Context, in *awskinesis.PutRecordsInput, _ ...func(*awskinesis.Options)) (*awskinesis.PutRecordsOutput, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	out := &awskinesis.PutRecordsOutput{Records: make([]types.PutRecordsResultEntry, len(in.Records))}
	total := 0
	for i, r := range in.Records {
		size := len(r.Data) + len(*r.PartitionKey)
		if total += size; size > 1<<20 || total > 5<<20 || i >= 500 {
			return nil, fmt.Errorf("record %d of %d bytes brings the request to %d", i, size, total)
		}
		if s.seen++; s.seen%s.nth == 0 {
			out.Records[i].ErrorCode = aws.String("ProvisionedThroughputExceededException")
		} else {
			s.records = append(s.records, r.Data)
		}
	}
	return out, nil
}

func TestContract(t *testing.T) {
	sinktest.Run(t, func(*testing.T) sinktest.Subject {
		s := &stream{nth: 97}
		return sinktest.Subject{Sink: kinesis.New(s, "changes"), MaxRow: kinesis.MaxRecord, Records: func(pipeline string, generation int) [][]byte {
			return sinktest.From(s.records, pipeline, generation)
		}}
	})
}

func TestOnlyFailedRecordsAreSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, batch := &stream{nth: 2}, sinktest.Counts("p")
		for row := range 20 {
			batch.Changes = append(batch.Changes, sinktest.Count(row, strings.Repeat("x", 600<<10), 1, 1))
		}
		if _, err := kinesis.New(s, "changes").Write(t.Context(), batch); err != nil || len(s.records) != 20 {
			t.Fatalf("got %d records and %v, want 20", len(s.records), err)
		}
	})
}

func TestLastingThrottleIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := kinesis.New(&stream{nth: 1}, "changes").Write(t.Context(), sinktest.Counts("p", sinktest.Count(1, "a", 1, 1)))
		if !errors.Is(err, store.ErrThrottled) || !strings.Contains(err.Error(), "ProvisionedThroughput") {
			t.Fatalf("got %v, want throttling with its cause", err)
		}
	})
}
