// Package storetest is the contract that every implementation of a store keeps. Its own tests run it on all of them.
package storetest

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// Pass lets time pass for a store.
type Pass func(time.Duration)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("%s: got error %v, want %v", what, err, want)
	}
}

func wantSlice[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %d: %.60v, want %d: %.60v", what, len(got), got[:min(len(got), 30)], len(want), want[:min(len(want), 30)])
	}
}

// noise returns bytes of every value, different for each seed.
func noise(seed byte, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b) // It never fails.
	return b
}
