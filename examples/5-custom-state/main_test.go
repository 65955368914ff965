package main

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/shared/tidemark/tidemarktest"
)

func purchase(user, at, amount string) string {
	return fmt.Sprintf(`{"user_id":%q,"event_type":"purchase","timestamp":"2025-03-02T%s:00Z","amount":%s}`, user, at, amount)
}

func TestATotalComesWhenAUserGoesQuiet(t *testing.T) {
	h := tidemarktest.New[Total](t, tidemarktest.Config{Pipeline: "pipeline.yaml", Handlers: handlers})
	expect := func(want ...string) {
		t.Helper()
		var got []string
		for _, total := range h.Emitted() {
			got = append(got, fmt.Sprint(total.UserID, " ", total.Purchases, " ", total.Spent.FloatString(2)))
		}
		if !slices.Equal(got, want) {
			t.Errorf("emitted %q, want %q", got, want)
		}
	}

	h.Send(purchase("ada", "10:00", "0.10"), purchase("ada", "10:05", "0.20"))
	expect()

	// Another user's purchase takes the watermark past 10:35.
	h.Send(purchase("bob", "10:40", "7"))
	expect("ada 2 0.30")

	// With no more events, the watermark follows the clock.
	h.Advance(time.Hour)
	expect("bob 1 7.00")

	h.Send(purchase("ada", "12:00", "1"))
	h.End()
	expect("ada 3 1.30")
}
