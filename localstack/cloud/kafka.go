package cloud

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/twmb/franz-go/pkg/kgo"
)

// fromKafka reads every partition of a topic, also those added later. A batch holds several partitions.
func (m *mapping) fromKafka(ctx context.Context) {
	start := kgo.NewOffset().AtStart()
	switch m.StartingPosition {
	case "AT_TIMESTAMP":
		start = kgo.NewOffset().AfterMilli(m.startTime().UnixMilli())
	case "LATEST":
		start = kgo.NewOffset().AtEnd()
	}
	brokers := m.SelfManagedEventSource.Endpoints.KafkaBootstrapServers
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.ConsumeTopics(m.Topics...), kgo.ConsumeResetOffset(start),
		kgo.MetadataMinAge(pollEvery), kgo.MetadataMaxAge(pollEvery), kgo.FetchMaxWait(pollEvery))
	if m.failed(ctx, err) {
		return
	}
	defer client.Close()
	pump(ctx, m, &topic{client: client, brokers: brokers})
}

// topic is a feed.
type topic struct {
	client  *kgo.Client
	brokers []string
}

func (t *topic) Fetch(ctx context.Context) ([]*kgo.Record, bool, error) {
	brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
	defer cancel()
	fetches := t.client.PollFetches(brief)
	// The client never gives records twice, so an error waits for a poll that has none.
	if records := fetches.Records(); len(records) > 0 || brief.Err() != nil {
		return records, false, nil
	}
	return nil, false, fetches.Err()
}

func (t *topic) Size(r *kgo.Record) int {
	const fixed = 200
	size := fixed + len(r.Topic) + base64.StdEncoding.EncodedLen(len(r.Key)+len(r.Value))
	for _, header := range r.Headers {
		size += len(`{"":[]},`) + len(header.Key) + len("-128,")*len(header.Value)
	}
	return size
}

func (t *topic) Event(records []*kgo.Record) any {
	event := events.KafkaEvent{EventSource: "SelfManagedKafka", BootstrapServers: strings.Join(t.brokers, ","), Records: map[string][]events.KafkaRecord{}}
	for _, r := range records {
		record := events.KafkaRecord{
			Topic:         r.Topic,
			Partition:     int64(r.Partition),
			Offset:        r.Offset,
			Timestamp:     events.MilliSecondsEpochTime{Time: r.Timestamp},
			TimestampType: "CREATE_TIME",
			Key:           base64.StdEncoding.EncodeToString(r.Key),
			Value:         base64.StdEncoding.EncodeToString(r.Value),
			Headers:       []map[string]events.JSONNumberBytes{},
		}
		if r.Attrs.TimestampType() == 1 {
			record.TimestampType = "LOG_APPEND_TIME"
		}
		for _, header := range r.Headers {
			record.Headers = append(record.Headers, map[string]events.JSONNumberBytes{header.Key: header.Value})
		}
		partition := fmt.Sprintf("%s-%d", r.Topic, r.Partition)
		event.Records[partition] = append(event.Records[partition], record)
	}
	return event
}
