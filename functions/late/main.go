// Command late is the Lambda function that corrects the results that late events have touched.
package main

import "github.com/tidemark-stream/tidemark/shared/function/delivering"

func main() { delivering.Late() }
