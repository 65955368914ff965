package integration

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
)

func newTopic(w *workspace) (address string, cluster *kfake.Cluster) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "events"))
	w.must(err)
	w.Cleanup(cluster.Close)
	return "kafka://" + cluster.ListenAddrs()[0] + "/events", cluster
}

// sendAndRun puts events into a stream in two halves, each followed by a run that reads what is new.
func sendAndRun(w *workspace, stream string, place ...string) {
	events, answer := traffic(1200)
	run := slices.Concat([]string{"run", "p.yaml", "--input", stream, "--set", "trigger=available now"}, place)
	var last outcome
	for half := range slices.Chunk(events, 600) {
		w.write("half.jsonl", half...)
		w.tidemark("send", "half.jsonl", stream, "--key", "k").says("sent 600 records")
		last = w.tidemark(run...)
	}
	last.prints(answer...)
	w.tidemark(slices.Concat([]string{"results", "p.yaml"}, place)...).prints(answer...)
}

func TestSendAndRunOnKafka(t *testing.T) {
	t.Parallel()
	w := newCounts(newWorkspace(t))
	topic, _ := newTopic(w)
	sendAndRun(w, topic, "--state", "state")
}

func TestLatestMeansTheFirstRunEvenIfItReadNothing(t *testing.T) {
	t.Parallel()
	w := newCounts(newWorkspace(t))
	topic, _ := newTopic(w)
	run := []string{"run", "p.yaml", "--input", topic, "--state", "state", "--set", "trigger=available now", "--set", "sources.events.start=latest"}
	w.write("old.jsonl", event("a", 1, 1))
	w.tidemark("send", "old.jsonl", topic)
	w.tidemark(run...).prints()

	w.write("new.jsonl", event("a", 2, 2), event("a", 3, 4))
	w.tidemark("send", "new.jsonl", topic)
	w.tidemark(run...).prints(row(0, "a", 2, 6))
}

func TestARecreatedTopicNeedsANewGeneration(t *testing.T) {
	t.Parallel()
	w := newCounts(newWorkspace(t))
	topic, cluster := newTopic(w)
	run := []string{"run", "p.yaml", "--input", topic, "--state", "state", "--set", "trigger=available now"}
	w.write("old.jsonl", event("a", 1, 1), event("a", 2, 2))
	w.tidemark("send", "old.jsonl", topic, "--key", "k")
	w.tidemark(run...).prints(row(0, "a", 2, 3))

	w.must(cluster.DeleteTopic("events"))
	w.must(cluster.CreateTopic("events", 3, nil))
	w.write("new.jsonl", event("a", 3, 4), event("a", 4, 8), event("a", 5, 16)) // past the cursor, so only their times tell
	w.tidemark("send", "new.jsonl", topic, "--key", "k")
	w.try(run...).exits(1).says("recreated", "raise `generation`")
	w.tidemark(append(run, "--set", "generation=2")...).prints(row(0, "a", 3, 28))
}
