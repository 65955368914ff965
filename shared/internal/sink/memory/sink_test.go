package memory_test

import (
	"testing"

	"github.com/tidemark-stream/tidemark/shared/internal/sink/memory"
	"github.com/tidemark-stream/tidemark/shared/internal/sink/sinktest"
)

func TestContract(t *testing.T) {
	sinktest.Run(t, func(*testing.T) sinktest.Subject { return sinktest.Subject{Sink: memory.New()} })
}
