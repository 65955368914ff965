package sim_test

import (
	"bytes"
	"flag"
	"io"
	"strconv"
	"sync/atomic"
	"testing"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first seed of TestSeeds")
	seeds     = flag.Uint64("seeds", 300, "how many seeds TestSeeds runs")
	tracing   = flag.Bool("narrate", false, "log every record, write and change")
)

func TestSeeds(t *testing.T) {
	var failures atomic.Int32
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			if t.Parallel(); failures.Load() >= 3 {
				t.Skip("enough seeds have failed")
			}
			var trace io.Writer
			if *tracing {
				trace = t.Output()
			}
			trial := newTrial(seed)
			if err := trial.run(trace); err != nil {
				failures.Add(1)
				t.Errorf("%v\n%v\nreplay: go test ./shared/internal/host/sim -run TestSeeds -seed %d -seeds 1 -narrate -v", err, trial, seed)
			}
		})
	}
}

func TestASeedReplays(t *testing.T) {
	for seed := range uint64(10) {
		var first, second bytes.Buffer
		_, _ = newTrial(seed).run(&first), newTrial(seed).run(&second) // TestSeeds judges them
		if first.Len() == 0 || !bytes.Equal(first.Bytes(), second.Bytes()) {
			t.Errorf("seed %d ran in two ways, with traces of %d and %d bytes", seed, first.Len(), second.Len())
		}
	}
}
