package datadir

import (
	"maps"
	"sync"
)

// Peers is the durable record of which data directory each other node had when it was first met.
type Peers struct {
	path string

	mu           sync.Mutex
	incarnations map[uint64]string // by Raft id
}

func readPeers(path string) (*Peers, error) {
	incarnations, err := ReadJSON[map[uint64]string](path)
	if err != nil {
		return nil, err
	}
	return &Peers{path: path, incarnations: incarnations}, nil
}

// Remember returns the first incarnation that it was ever given for a Raft id, once that is durable.
func (p *Peers) Remember(id uint64, incarnation string) (first string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if first, known := p.incarnations[id]; known {
		return first, nil
	}
	updated := map[uint64]string{id: incarnation}
	maps.Copy(updated, p.incarnations)
	if err := WriteJSON(p.path, updated); err != nil {
		return "", err
	}
	p.incarnations = updated
	return incarnation, nil
}
