// Package awserr tells throttling from the other errors of AWS's services.
package awserr

import (
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws/retry"

	"github.com/tidemark-stream/tidemark/shared/internal/store"
)

// Mark wraps store.ErrThrottled around err if the service asked the caller to slow down.
func Mark(err error) error {
	if retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool() {
		return fmt.Errorf("%w: %w", store.ErrThrottled, err)
	}
	return err
}
