package stack_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tidemark-stream/tidemark/shared/internal/store"
	"github.com/tidemark-stream/tidemark/shared/internal/store/awsretry"
	"github.com/tidemark-stream/tidemark/shared/internal/store/stack"
)

const endpoint = "http://127.0.0.1:4566"

// isolate hides the settings of whoever runs the test.
func isolate(t *testing.T) {
	for _, variable := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_ENDPOINT_URL", "AWS_MAX_ATTEMPTS"} {
		t.Setenv(variable, "")
	}
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(t.TempDir(), "none"))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(t.TempDir(), "none"))
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
}

func TestConfig(t *testing.T) {
	isolate(t)
	config, err := stack.Config(t.Context(), endpoint)
	if err != nil {
		t.Fatal(err)
	}
	if keys, err := config.Credentials.Retrieve(t.Context()); err != nil || keys.AccessKeyID != "test" || config.Region != "us-east-1" {
		t.Errorf("on loopback: got key %q, region %q, %v", keys.AccessKeyID, config.Region, err)
	}
	for endpoint, want := range map[string]string{"localhost:4566": "http://HOST:PORT", "ftp://localhost": "http://HOST:PORT", "": "AWS_REGION"} {
		if _, err := stack.Config(t.Context(), endpoint); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Config(%q): got %v, want %q", endpoint, err, want)
		}
	}
}

type reply struct {
	status int
	body   string
}

// script is an HTTP client that gives its replies in turn, and then the last one for ever.
type script struct {
	replies  []reply
	requests []string
}

func (s *script) Do(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body)
	}
	next := s.replies[min(len(s.requests), len(s.replies)-1)]
	s.requests = append(s.requests, r.URL.RawQuery+string(body))
	return &http.Response{StatusCode: next.status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(next.body)), Request: r}, nil
}

// The emulators never throttle, and never do half a batch.
func TestWhatOnlyAWSAnswers(t *testing.T) {
	isolate(t)
	var (
		done        = reply{200, `{}`}
		throttled   = reply{400, `{"__type":"com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException"}`}
		twoItems    = reply{200, `{"Items":[{"sk":{"N":"71"}},{"sk":{"N":"72"}}]}`}
		unprocessed = reply{200, `{"UnprocessedItems":{"t":[{"DeleteRequest":{"Key":{"pk":{"S":"Llog"},"sk":{"N":"72"}}}}]}}`}
		notDeleted  = `<DeleteResult><Error><Key>second</Key><Code>%s</Code></Error></DeleteResult>`
		notSent     = `{"Failed":[{"Id":"1","Code":"%s","SenderFault":%v}]}`
		both        = []string{"first", "second"}
	)
	type call func(*testing.T, store.Stores) error
	var (
		appendItem call = func(t *testing.T, s store.Stores) error { return s.Log.Append(t.Context(), "log", store.Item{Slot: 1}) }
		put        call = func(t *testing.T, s store.Stores) error { return s.Blobs.Put(t.Context(), "blob", []byte("x")) }
		remove     call = func(t *testing.T, s store.Stores) error { return s.Blobs.Delete(t.Context(), both) }
		send       call = func(t *testing.T, s store.Stores) error { return s.Side.Send(t.Context(), both, 0) }
		settle     call = func(t *testing.T, s store.Stores) error { return s.Side.Delete(t.Context(), both) }
		trim       call = func(t *testing.T, s store.Stores) error {
			_, err := s.Log.Trim(t.Context(), "log", 100, 10)
			return err
		}
		list call = func(t *testing.T, s store.Stores) error {
			names, err := s.Blobs.List(t.Context(), "", "before", 5000)
			if !slices.Equal(names, both) {
				t.Errorf("listed %q, want %q", names, both)
			}
			return err
		}
	)
	errRefused := errors.New("any error but throttling")
	for _, c := range []struct {
		name       string
		call       call
		replies    []reply
		want       error
		requests   int
		has, hasNo string // of the last request
	}{
		{name: "brief throttling", call: appendItem, replies: []reply{throttled, throttled, done}, requests: 3},
		{name: "lasting throttling", call: appendItem, replies: []reply{throttled}, want: store.ErrThrottled, requests: awsretry.Attempts},
		{name: "a put that failed and was applied", call: appendItem, replies: []reply{{500, `{}`}, {400, `{"__type":"x#ConditionalCheckFailedException"}`}}, want: store.ErrTaken, requests: 2},
		{name: "no such table", call: appendItem, replies: []reply{{400, `{"__type":"x#ResourceNotFoundException"}`}}, want: errRefused, requests: 1},
		{name: "an unprocessed item", call: trim, replies: []reply{twoItems, unprocessed, done}, requests: 3, has: "72", hasNo: "71"},
		{name: "an item never processed", call: trim, replies: []reply{twoItems, unprocessed}, want: store.ErrThrottled, requests: 1 + awsretry.Attempts},
		{name: "S3 says to slow down", call: put, replies: []reply{{503, `<Error><Code>SlowDown</Code></Error>`}}, want: store.ErrThrottled, requests: awsretry.Attempts},
		{name: "a blob left undeleted", call: remove, replies: []reply{{200, fmt.Sprintf(notDeleted, "SlowDown")}, {200, `<DeleteResult/>`}}, requests: 2, has: "second", hasNo: "first"},
		{name: "a blob that may not be deleted", call: remove, replies: []reply{{200, fmt.Sprintf(notDeleted, "AccessDenied")}}, want: errRefused, requests: 1},
		{name: "a listing in pages", call: list, requests: 2, has: "continuation-token=next", hasNo: "before", replies: []reply{
			{200, `<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>next</NextContinuationToken><Contents><Key>first</Key></Contents></ListBucketResult>`},
			{200, `<ListBucketResult><Contents><Key>second</Key></Contents></ListBucketResult>`},
		}},
		{name: "SQS throttles", call: send, replies: []reply{{400, `{"__type":"com.amazonaws.sqs#RequestThrottled"}`}}, want: store.ErrThrottled, requests: awsretry.Attempts},
		{name: "a message left unsent", call: send, replies: []reply{{200, fmt.Sprintf(notSent, "InternalError", false)}, done}, requests: 2, has: "second", hasNo: "first"},
		{name: "a message refused", call: send, replies: []reply{{200, fmt.Sprintf(notSent, "InvalidMessageContents", true)}}, want: errRefused, requests: 1},
		{name: "an expired receipt", call: settle, replies: []reply{{200, fmt.Sprintf(notSent, "ReceiptHandleIsInvalid", true)}}, requests: 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				config, err := stack.Config(t.Context(), endpoint)
				if err != nil {
					t.Fatal(err)
				}
				server := &script{replies: c.replies}
				config.HTTPClient = server
				s, err := stack.Open(config, stack.Names{StateTable: "t", Bucket: "bucket", WakeQueue: endpoint + "/w", SideQueue: endpoint + "/s"})
				if err != nil {
					t.Fatal(err)
				}
				err = c.call(t, s.Stores)
				if refused := err != nil && !errors.Is(err, store.ErrThrottled) && !errors.Is(err, store.ErrTaken); refused {
					err = errors.Join(err, errRefused)
				}
				if !errors.Is(err, c.want) || len(server.requests) != c.requests {
					t.Fatalf("got %v after %d requests, want %v after %d", err, len(server.requests), c.want, c.requests)
				}
				if last := server.requests[c.requests-1]; c.has != "" && (!strings.Contains(last, c.has) || strings.Contains(last, c.hasNo)) {
					t.Errorf("the last request is %s, want %q in it and no %q", last, c.has, c.hasNo)
				}
			})
		})
	}
}
