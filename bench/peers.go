package main

import (
	_ "embed" // peers.json
	"encoding/json"
	"fmt"
	"os"
)

//go:embed peers.json
var recordedPeers []byte

// peers holds what other engines took. It means something only on the machine where it was recorded.
type peers struct {
	Events  int
	Seconds map[string]map[string]float64 // by workload, then peer
}

func loadPeers(path string) (p peers, err error) {
	text := recordedPeers
	if path != "" {
		if text, err = os.ReadFile(path); err != nil {
			return p, err
		}
	}
	if err := json.Unmarshal(text, &p); err != nil {
		return p, fmt.Errorf("read the peers' seconds: %w", err)
	}
	return p, nil
}

// fastest returns no name if no peer has run the workload at this size.
func (p peers) fastest(workload string, events int) (name string, seconds float64) {
	for peer, took := range p.Seconds[workload] {
		if events == p.Events && (name == "" || took < seconds) {
			name, seconds = peer, took
		}
	}
	return name, seconds
}
