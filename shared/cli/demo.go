package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-stream/tidemark/shared/internal/demo"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Take a short tour: windows, the watermark, a crash and a late event",
		Args:  takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var pause time.Duration
			if a.stdout.terminal {
				pause = 1800 * time.Millisecond
			}
			return demo.Tour(cmd.Context(), a.stdout, pause)
		},
	}
}
