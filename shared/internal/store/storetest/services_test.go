//go:build services

package storetest_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/tidemark-stream/tidemark/shared/internal/store"
	"github.com/tidemark-stream/tidemark/shared/internal/store/sqs"
	"github.com/tidemark-stream/tidemark/shared/internal/store/stack"
	"github.com/tidemark-stream/tidemark/shared/internal/store/stack/locate"
	"github.com/tidemark-stream/tidemark/shared/internal/store/storetest"
)

func service(t *testing.T, variable string) string {
	t.Helper()
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_ACCESS_KEY_ID", "test")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test")
	address := os.Getenv(variable)
	if address == "" {
		t.Fatalf(`%s is not set: run localstack/services start, then eval "$(localstack/services env)"`, variable)
	}
	return address
}

func open(t *testing.T, pipeline string) *stack.Stack {
	t.Helper()
	s, err := locate.Open(t.Context(), locate.Target{Stack: service(t, "TIDEMARK_TEST_ENDPOINT"), Pipeline: pipeline, Redis: service(t, "TIDEMARK_TEST_REDIS"), Create: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

// sleep is the only way to move a real service's clock.
func sleep(d time.Duration) { time.Sleep(d + 20*time.Millisecond) }

func TestServices(t *testing.T) {
	name := rand.Text()
	s := open(t, name)
	t.Run("dynamodb", func(t *testing.T) { storetest.Log(t, s.Stores.Log) })
	t.Run("s3", func(t *testing.T) { storetest.Blobs(t, s.Stores.Blobs) })
	t.Run("redis", func(t *testing.T) { storetest.Progress(t, s.Stores.Progress, name, sleep) })
	t.Run("sqs", func(t *testing.T) {
		const visibility = 4 * time.Second
		client := awssqs.NewFromConfig(s.Config)
		url, err := sqs.CreateQueue(t.Context(), client, name, visibility)
		if err != nil {
			t.Fatal(err)
		}
		storetest.Queue(t, sqs.NewQueue(client, url), visibility, sleep)
	})
}

func TestStateGoesByThePipelinesName(t *testing.T) {
	name := "Sales & 流 " + rand.Text() + rand.Text()
	first := open(t, name)
	if err := first.Stores.Log.Append(t.Context(), "log", store.Item{Slot: 1}); err != nil {
		t.Fatal(err)
	}
	again := open(t, name)
	if _, err := again.Stores.Log.Last(t.Context(), "log"); err != nil || again.Names != first.Names {
		t.Errorf("the same name gives %+v and %v, want %+v and the item", again.Names, err, first.Names)
	}
	if _, err := open(t, strings.ToLower(name)).Stores.Log.Last(t.Context(), "log"); err == nil {
		t.Error("another name finds the same state")
	}
}

func TestDeployedStackIsFoundByItsOutputs(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL", service(t, "TIDEMARK_TEST_ENDPOINT"))
	config, err := stack.Config(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	deploy := func(outputs ...string) string {
		name, template := "s"+rand.Text(), "Resources: {Queue: {Type: 'AWS::SQS::Queue'}}\nOutputs:\n"
		for _, key := range outputs {
			template += fmt.Sprintf("  %s: {Value: the-%[1]s}\n", key)
		}
		if _, err := cloudformation.NewFromConfig(config).CreateStack(t.Context(), &cloudformation.CreateStackInput{StackName: &name, TemplateBody: aws.String(template)}); err != nil {
			t.Fatal(err)
		}
		return name
	}
	outputs := []string{"Pipeline", "StateTable", "ResultsTable", "Bucket", "WakeQueue", "SideQueue"}

	s, err := locate.Open(t.Context(), locate.Target{Stack: deploy(outputs...)})
	want := stack.Names{Pipeline: "the-Pipeline", StateTable: "the-StateTable", ResultsTable: "the-ResultsTable", Bucket: "the-Bucket", WakeQueue: "the-WakeQueue", SideQueue: "the-SideQueue"}
	if err != nil || s.Names != want || s.Stores.Progress != nil {
		t.Fatalf("got %+v, %v; want %+v and no Redis", s, err, want)
	}
	for name, want := range map[string]string{"missing": `there is no stack "missing"`, deploy(slices.Delete(outputs, 3, 4)...): "has no output Bucket"} {
		if _, err := locate.Open(t.Context(), locate.Target{Stack: name}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
