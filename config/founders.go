package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/partmap/partmap/api"
)

// Founder is one entry of --cluster.
type Founder struct {
	Name        string
	PeerAddress Address
}

func (f Founder) String() string { return f.Name + "=" + f.PeerAddress.String() }

// parseFounders sorts the entries, so that their order on each command line does not matter.
func parseFounders(list string) ([]Founder, error) {
	var founders []Founder
	for _, entry := range tidy(strings.Split(list, ",")) {
		founder, err := parseFounder(entry)
		if err != nil {
			return nil, err
		}
		for _, other := range founders {
			if other.Name == founder.Name {
				return nil, fmt.Errorf("--cluster lists %s twice; give each node its own name", founder.Name)
			}
			if other.PeerAddress == founder.PeerAddress {
				return nil, fmt.Errorf("--cluster lists both %s and %s at %s; give each node its own address", other.Name, founder.Name, founder.PeerAddress)
			}
		}
		founders = append(founders, founder)
	}
	slices.SortFunc(founders, func(a, b Founder) int { return api.CompareNames(a.Name, b.Name) })
	return founders, nil
}

func parseFounder(entry string) (Founder, error) {
	name, address, found := strings.Cut(entry, "=")
	if !found {
		return Founder{}, fmt.Errorf("--cluster has the entry %q; give NAME=HOST:PORT for each node, such as A=10.0.0.1:7401", entry)
	}
	name = strings.TrimSpace(name)
	if err := api.CheckName("node", name); err != nil {
		return Founder{}, fmt.Errorf("--cluster: %w", err)
	}
	peerAddress, err := parseAdvertised("the address of "+name+" in --cluster", address)
	return Founder{name, peerAddress}, err
}

// CheckFounder returns why the node cannot found its cluster. That holds only
// for a first start: later it may move, while --cluster stays as it was.
func (n Node) CheckFounder() error {
	listed, err := addressOf(n.Name, n.Founders)
	if err == nil && len(n.Founders) > 0 && listed != n.Peer.Advertise {
		err = api.Errorf(api.InvalidRequest, "--peer-advertise is %s, but --cluster lists %s at %s; make them agree, or leave out --peer-advertise", n.Peer.Advertise, n.Name, listed)
	}
	return err
}

// addressOf returns a founder's address, or zero if there is no list.
func addressOf(name string, founders []Founder) (Address, error) {
	var names []string
	for _, founder := range founders {
		if founder.Name == name {
			return founder.PeerAddress, nil
		}
		names = append(names, founder.Name)
	}
	if len(names) == 0 {
		return Address{}, nil
	}
	return Address{}, fmt.Errorf("this node is named %s, but --cluster lists only %s; give --name one of those, add %s to --cluster, or give --join", name, strings.Join(names, ", "), name)
}
