package cloud

import (
	"cmp"
	"context"
	"sync"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// fromQueue polls a queue with as many pollers as the mapping allows invocations at once.
func (m *mapping) fromQueue(url string) trigger {
	const lambdasPollers = 5
	return func(ctx context.Context) {
		client := sqs.NewFromConfig(m.aws)
		var pollers sync.WaitGroup
		for range cmp.Or(m.ScalingConfig.MaximumConcurrency, lambdasPollers) {
			pollers.Go(func() {
				for ctx.Err() == nil {
					m.failed(ctx, m.poll(ctx, client, url))
				}
			})
		}
		pollers.Wait()
	}
}

// poll serves one batch. The messages of one that fails come again after the queue's visibility timeout.
func (m *mapping) poll(ctx context.Context, client *sqs.Client, url string) error {
	received, err := client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: &url, MaxNumberOfMessages: int32(min(m.batchSize(), 10)), WaitTimeSeconds: 2})
	if err != nil || len(received.Messages) == 0 {
		return err
	}
	var event events.SQSEvent
	served := &sqs.DeleteMessageBatchInput{QueueUrl: &url}
	for _, message := range received.Messages {
		event.Records = append(event.Records, events.SQSMessage{
			MessageId:      aws.ToString(message.MessageId),
			ReceiptHandle:  aws.ToString(message.ReceiptHandle),
			Body:           aws.ToString(message.Body),
			Md5OfBody:      aws.ToString(message.MD5OfBody),
			EventSource:    "aws:sqs",
			EventSourceARN: m.EventSourceArn,
			AWSRegion:      Region,
		})
		served.Entries = append(served.Entries, types.DeleteMessageBatchRequestEntry{Id: message.MessageId, ReceiptHandle: message.ReceiptHandle})
	}
	if err := m.invoke(ctx, event); err != nil {
		return err
	}
	_, err = client.DeleteMessageBatch(ctx, served)
	return err
}
