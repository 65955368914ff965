// Up runs a project's stack on this machine until it is interrupted. See docs/local.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/tidemark-stream/tidemark/localstack/cloud"
)

func main() {
	config := cloud.Config{
		Endpoint:   os.Getenv("TIDEMARK_TEST_ENDPOINT"),
		Python:     os.Getenv("TIDEMARK_TEST_PYTHON"),
		Emulator:   os.Getenv("TIDEMARK_TEST_RIE"),
		Parameters: map[string]string{"Redis": "own", "RedisUrl": os.Getenv("TIDEMARK_TEST_REDIS")},
		Log:        os.Stderr,
	}
	flag.StringVar(&config.Project, "project", ".", "the `folder` with template.yaml")
	flag.StringVar(&config.Name, "name", "local", "the stack's `name`")
	flag.DurationVar(&config.Tick, "tick", 0, "run the schedules this often, not at the template's rates")
	flag.Func("set", "give a parameter of the template as `NAME=VALUE`; repeatable", func(setting string) error {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			return errors.New("write it as NAME=VALUE")
		}
		config.Parameters[name] = value
		return nil
	})
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(config); err != nil {
		fmt.Fprintln(os.Stderr, "up:", err)
		os.Exit(1)
	}
}

func run(config cloud.Config) error {
	if config.Endpoint == "" || config.Python == "" || config.Emulator == "" {
		return errors.New("the services are not named: run this as `localstack/services up`")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	stack, err := cloud.Deploy(ctx, config)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(stack.Outputs)) {
		fmt.Printf("%-13s %s\n", name, stack.Outputs[name])
	}
	fmt.Printf("\nThe stack runs until Ctrl-C. In another terminal:\n\n  export AWS_ENDPOINT_URL=%s\n  tidemark status --stack %s\n\n", config.Endpoint, config.Name)
	<-ctx.Done()
	return stack.Close()
}
