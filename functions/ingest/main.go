// Command ingest is the Lambda function that appends each batch of a stream to its partition's log.
package main

import "github.com/tidemark-stream/tidemark/shared/function"

func main() { function.Ingest() }
