// Package tidemark holds this module's own source, from which `tidemark init` makes a project that builds
// without fetching the module. Only the command links it. The API for Go programs is shared/tidemark.
package tidemark

import "embed"

// Source is all that the command and the functions are built from.
//
//go:embed go.mod go.sum LICENSE pipeline.yaml source.go cmd functions shared
var Source embed.FS
