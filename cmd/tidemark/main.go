// Command tidemark runs, inspects and deploys stream pipelines.
package main

import "github.com/tidemark-stream/tidemark/shared/cli"

func main() { cli.Main(cli.Options{}) }
