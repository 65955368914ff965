// Command aggregate is the Lambda function that merges the logs, advances the watermark and publishes results.
package main

import "github.com/tidemark-stream/tidemark/shared/function/delivering"

func main() { delivering.Aggregate() }
