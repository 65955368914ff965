package console_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/shared/internal/sink/console"
	"github.com/tidemark-stream/tidemark/shared/internal/sink/sinktest"
)

func TestContract(t *testing.T) {
	sinktest.Run(t, func(*testing.T) sinktest.Subject {
		var out strings.Builder
		return sinktest.Subject{Sink: console.New(&out), Mixed: true, Records: func(string, int) [][]byte { return sinktest.Lines(out.String()) }}
	})
}

func TestClosedPipe(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	_, err := console.New(writer).Write(t.Context(), sinktest.Counts("p", sinktest.Count(1, "a", 1, 1)))
	if !errors.Is(err, io.ErrClosedPipe) {
		t.Fatalf("got %v, want the pipe's error", err)
	}
}
