// Command compact is the Lambda function that takes snapshots and deletes what no reader needs.
package main

import "github.com/tidemark-stream/tidemark/shared/function"

func main() { function.Compact() }
