package store

import (
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"
	"unicode/utf8"
)

// MaxDelay is the longest that a message can be delayed.
const MaxDelay = 15 * time.Minute

// ErrLimit marks a request that no store takes, however often it is tried.
var ErrLimit = errors.New("store: past a limit")

// CheckItem refuses the body of an item or a note that is over MaxItem.
// The embedded stores keep the services' limits, so that what runs locally runs deployed.
func CheckItem(body []byte) error {
	if len(body) > MaxItem {
		return fmt.Errorf("%w: an item of %d bytes, and the most is %d", ErrLimit, len(body), MaxItem)
	}
	return nil
}

// CheckAppend refuses an item that is too large or has no slot.
func CheckAppend(item Item) error {
	if item.Slot == 0 {
		return fmt.Errorf("%w: slot 0, and slots count from 1", ErrLimit)
	}
	return CheckItem(item.Body)
}

// CheckSend refuses a message that is empty, over MaxMessage or not text, and a delay over MaxDelay.
func CheckSend(bodies []string, delay time.Duration) error {
	if delay > MaxDelay {
		return fmt.Errorf("%w: a delay of %v, and the most is %v", ErrLimit, delay, MaxDelay)
	}
	for _, body := range bodies {
		if len(body) == 0 || len(body) > MaxMessage {
			return fmt.Errorf("%w: a message of %d bytes, and it must have 1 to %d", ErrLimit, len(body), MaxMessage)
		}
		if !utf8.ValidString(body) || strings.ContainsFunc(body, notInXML) {
			return fmt.Errorf("%w: a message with control characters or invalid UTF-8", ErrLimit)
		}
	}
	return nil
}

// notInXML reports the characters that SQS refuses.
func notInXML(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
}

// CheckRange refuses a range that does not lie within a blob of the given size.
func CheckRange(offset, length, size int64) error {
	if offset < 0 || length < 0 || offset > size || length > size-offset {
		return fmt.Errorf("%w: %d bytes from offset %d of a blob of %d", ErrLimit, length, offset, size)
	}
	return nil
}

// MessageBatches splits messages as SQS takes them: ten at a time, and MaxMessage bytes together.
func MessageBatches(bodies []string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for rest := bodies; len(rest) > 0; {
			n, size := 1, len(rest[0])
			for ; n < min(len(rest), 10) && size+len(rest[n]) <= MaxMessage; n++ {
				size += len(rest[n])
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}
