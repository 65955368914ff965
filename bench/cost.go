package main

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-stream/tidemark/bench/workload"
)

// simulated is what the cost meter found, and what `estimate` expected.
type simulated struct {
	PerMillion, Month, Estimate        float64
	Lambda, DynamoDB, S3, SQS, Network float64 // a month
	P50, P99                           time.Duration
}

func (s simulated) latency() string {
	return fmt.Sprintf("p50 %.1f s, p99 %.1f s", s.P50.Seconds(), s.P99.Seconds())
}

// settling is how long it takes for a workload's state to stop growing: its watermark's delay, and then its windows' length.
var settling = map[*workload.Workload]time.Duration{
	workload.ByType: 15 * time.Minute, workload.ByUser: 20 * time.Minute, workload.Sessions: 20 * time.Minute, workload.Join: 25 * time.Minute,
}

// simulate bills ten minutes under output=update. A smaller -events lowers the rate, so that the state still settles.
func (b *bench) simulate(ctx context.Context, w *workload.Workload, flags ...string) (simulated, error) {
	rate := max(workload.Standard(0).Rate*min(b.events, fullSize)/fullSize, 1)
	args := append([]string{
		"cost", "-workload", w.Name, "-set", "output=update", "-rate", strconv.Itoa(rate), "-warm-up", settling[w].String(), "-measured", "10m",
	}, flags...)
	key := strings.Join(args, " ")
	if _, known := b.simulations[key]; !known {
		s, _, err := probe[simulated](ctx, b, args...)
		if err != nil {
			return s, err
		}
		b.simulations[key] = s
	}
	return b.simulations[key], nil
}

func (b *bench) cost(ctx context.Context) error {
	for i, w := range []*workload.Workload{workload.ByType, workload.ByUser} {
		s, err := b.simulate(ctx, w)
		if err != nil {
			return err
		}
		target := []float64{0.01, 0.02}[i]
		b.judge("Cost of `"+w.Name+"`", fmt.Sprintf("$%.4f per million events. $%.0f a month: Lambda %.0f, DynamoDB %.0f, S3 %.0f, SQS %.0f, Valkey and endpoint %.0f",
			s.PerMillion, s.Month, s.Lambda, s.DynamoDB, s.S3, s.SQS, s.Network), fmt.Sprintf("$%g", target), s.PerMillion <= target)
		b.judge("From arrival to delivery there", s.latency(), "p99 5 s", s.P99 < 5*time.Second)
	}
	return nil
}

func (b *bench) lateEventsSimulated(ctx context.Context) error {
	without, err := b.simulate(ctx, workload.ByType)
	if err != nil {
		return err
	}
	with, err := b.simulate(ctx, workload.ByType, "-late", "0.1")
	if err != nil {
		return err
	}
	ratio := with.P99.Seconds() / without.P99.Seconds()
	b.judge("10% of events late, simulated", fmt.Sprintf("%.2f× the on-time p99 of none late, at $%.4f per million", ratio, with.PerMillion), "1.2×", ratio <= 1.2)
	return nil
}

func (b *bench) estimate(ctx context.Context) error {
	for _, w := range workload.All {
		s, err := b.simulate(ctx, w)
		if err != nil {
			return err
		}
		off := s.Estimate/s.Month - 1
		b.judge("`estimate` of `"+w.Name+"`", fmt.Sprintf("$%.0f a month, and the cost meter $%.0f: %+.0f%%", s.Estimate, s.Month, 100*off), "within 25%", math.Abs(off) <= 0.25)
	}
	return nil
}

// curve trades latency for cost. Fewer epochs alone save little, since most of the bill is for batches.
func (b *bench) curve(ctx context.Context) error {
	for _, w := range []*workload.Workload{workload.ByType, workload.ByUser} {
		for _, point := range []struct{ name, flags string }{
			{"`GatherSeconds=0`", "-gather 0s"},
			{"the defaults", ""},
			{"`trigger: 10 seconds`", "-set trigger=10s"},
			{"`trigger: 10 seconds`, `BatchSeconds=5`", "-set trigger=10s -batch 5s"},
			{"`trigger: 1 minute`, `BatchSeconds=10`", "-set trigger=1m -batch 10s"},
		} {
			s, err := b.simulate(ctx, w, strings.Fields(point.flags)...)
			if err != nil {
				return err
			}
			b.note("`"+w.Name+"` with "+point.name, fmt.Sprintf("$%.4f per million, %s", s.PerMillion, s.latency()))
		}
	}
	return nil
}
