// Package s3 keeps blobs in an S3 bucket, each under its own name.
package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/tidemark-stream/tidemark/shared/internal/store"
	"github.com/tidemark-stream/tidemark/shared/internal/store/awsretry"
)

const batchLimit = 1000 // of ListObjectsV2 and DeleteObjects

// Blobs is a store.Blobs.
type Blobs struct {
	client *s3.Client
	bucket string
}

var _ store.Blobs = (*Blobs)(nil)

// NewClient returns a client that also suits emulators, which have no host name for each bucket.
func NewClient(config aws.Config) *s3.Client {
	return s3.NewFromConfig(config, func(o *s3.Options) {
		o.UsePathStyle = o.BaseEndpoint != nil
		o.DisableLogOutputChecksumValidationSkipped = true // S3 has no checksum for a range.
	})
}

// NewBlobs returns the Blobs in a bucket. Without the right to list the bucket, S3 does not admit that a blob is missing.
func NewBlobs(client *s3.Client, bucket string) *Blobs { return &Blobs{client, bucket} }

// CreateBucket creates the bucket if it is missing.
func CreateBucket(ctx context.Context, client *s3.Client, name string) error {
	create := &s3.CreateBucketInput{Bucket: &name}
	if region := client.Options().Region; region != "us-east-1" { // which S3 refuses to have named
		create.CreateBucketConfiguration = &types.CreateBucketConfiguration{LocationConstraint: types.BucketLocationConstraint(region)}
	}
	_, err := client.CreateBucket(ctx, create)
	if code(err) == "BucketAlreadyOwnedByYou" {
		return nil
	}
	return awsretry.Wrap(err, "create bucket", name)
}

func code(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

// Put implements store.Blobs.
func (b *Blobs) Put(ctx context.Context, name string, body []byte) error {
	_, err := b.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &b.bucket, Key: &name, Body: bytes.NewReader(body)})
	return awsretry.Wrap(err, "put blob", name)
}

// Get implements store.Blobs.
func (b *Blobs) Get(ctx context.Context, name string) ([]byte, error) { return b.get(ctx, name, nil) }

// GetRange implements store.Blobs.
func (b *Blobs) GetRange(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	if offset < 0 || length < 0 || offset+length < 0 {
		return nil, store.CheckRange(offset, length, 0)
	}
	if length == 0 {
		return nil, b.checkOffset(ctx, name, offset)
	}
	body, err := b.get(ctx, name, aws.String(fmt.Sprintf("bytes=%d-%d", offset, offset+length-1)))
	if code(err) == "InvalidRange" || err == nil && int64(len(body)) != length {
		return nil, fmt.Errorf("%w: blob %s has no %d bytes from offset %d", store.ErrLimit, name, length, offset)
	}
	return body, err
}

// checkOffset stands in for reading an empty range, which HTTP cannot ask for.
func (b *Blobs) checkOffset(ctx context.Context, name string, offset int64) error {
	head, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.bucket, Key: &name})
	if code(err) == "NotFound" {
		return store.ErrNotFound
	}
	if err != nil {
		return awsretry.Wrap(err, "get blob", name)
	}
	return store.CheckRange(offset, 0, aws.ToInt64(head.ContentLength))
}

func (b *Blobs) get(ctx context.Context, name string, span *string) ([]byte, error) {
	out, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.bucket, Key: &name, Range: span})
	if code(err) == "NoSuchKey" {
		return nil, store.ErrNotFound
	}
	if err != nil {
		return nil, awsretry.Wrap(err, "get blob", name)
	}
	defer out.Body.Close()
	// Reading on to the end lets the SDK verify the checksum and keep the connection.
	body := bytes.NewBuffer(make([]byte, 0, max(aws.ToInt64(out.ContentLength), 0)+bytes.MinRead))
	if _, err := body.ReadFrom(out.Body); err != nil {
		return nil, awsretry.Wrap(err, "get blob", name)
	}
	return body.Bytes(), nil
}

// List implements store.Blobs.
func (b *Blobs) List(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	list := &s3.ListObjectsV2Input{Bucket: &b.bucket, Prefix: &prefix}
	if after != "" {
		list.StartAfter = &after
	}
	var names []string
	for len(names) < limit {
		list.MaxKeys = aws.Int32(int32(min(limit-len(names), batchLimit)))
		page, err := b.client.ListObjectsV2(ctx, list)
		if err != nil {
			return nil, awsretry.Wrap(err, "list blobs", prefix)
		}
		for _, object := range page.Contents {
			names = append(names, aws.ToString(object.Key))
		}
		if !aws.ToBool(page.IsTruncated) {
			break
		}
		list.ContinuationToken, list.StartAfter = page.NextContinuationToken, nil
	}
	return names, nil
}

// Delete implements store.Blobs.
func (b *Blobs) Delete(ctx context.Context, names []string) error {
	for chunk := range slices.Chunk(names, batchLimit) {
		err := awsretry.Rest(ctx, chunk, func(names []string) ([]string, error) { return b.delete(ctx, names) })
		if err != nil {
			return awsretry.Wrap(err, "delete blobs from", b.bucket)
		}
	}
	return nil
}

// delete returns the names that are worth another try.
func (b *Blobs) delete(ctx context.Context, names []string) (rest []string, err error) {
	objects := make([]types.ObjectIdentifier, len(names))
	for i := range names {
		objects[i].Key = &names[i]
	}
	out, err := b.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &b.bucket, Delete: &types.Delete{Objects: objects, Quiet: aws.Bool(true)}})
	if err != nil {
		return nil, err
	}
	for _, failure := range out.Errors {
		switch name, code := aws.ToString(failure.Key), aws.ToString(failure.Code); code {
		case "NoSuchKey":
		case "SlowDown", "InternalError", "ServiceUnavailable":
			rest = append(rest, name)
		default:
			return nil, fmt.Errorf("%s: %s: %s", name, code, aws.ToString(failure.Message))
		}
	}
	return rest, nil
}
