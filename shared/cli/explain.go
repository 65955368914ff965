package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark-stream/tidemark/shared/internal/pipeline"
	"github.com/tidemark-stream/tidemark/shared/internal/plan"
)

func (a *app) explainCommand() *cobra.Command {
	var sets []string
	var against string
	cmd := &cobra.Command{
		Use:   "explain PIPELINE",
		Short: "Show what each function does for a pipeline, or what a change does to its state",
		Long: `Show the plan, function by function: the columns read, the filters, the exchange and what bounds the state.

With --against, show what deploying PIPELINE over OLD changes. The exit status is then 1 if the
stored state cannot take the change.`,
		Example: `  tidemark explain pipeline.yaml
  tidemark explain pipeline.yaml --against deployed.yaml
  tidemark explain pipeline.yaml --set buckets=8 --against pipeline.yaml`,
		Args:              takes(1, 1),
		ValidArgsFunction: completePipeline,
		RunE: func(_ *cobra.Command, args []string) error {
			after, err := a.checkFile(args[0], sets)
			if err != nil {
				return err
			}
			if against == "" {
				return a.printText(after.Explain())
			}
			before, err := a.checkFile(against, nil)
			if err != nil {
				return err
			}
			changes := plan.Diff(before, after)
			if err := a.printText(changes.String()); err != nil {
				return err
			}
			if changes.Err() != nil {
				return fmt.Errorf("the state of %s cannot take this change", against)
			}
			return nil
		},
	}
	setFlag(cmd, &sets)
	cmd.Flags().StringVar(&against, "against", "", "compare with the pipeline file `OLD`")
	return cmd
}

func (a *app) checkFile(path string, sets []string) (*plan.Plan, error) {
	p, err := pipeline.Load(path, sets)
	if err != nil {
		return nil, err
	}
	return a.check(p)
}

// printText prints text to standard output, ending in one line break.
func (a *app) printText(text string) error {
	_, err := fmt.Fprintln(a.stdout, strings.TrimRight(text, "\n"))
	return err
}
