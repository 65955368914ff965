// Package integration tests the built binaries from outside, as a user would run them.
package integration
