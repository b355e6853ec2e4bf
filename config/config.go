// Package config turns a node's settings, as a user gave them, into one
// validated value. It opens no file or socket and resolves no name. Values are
// not changed once made, so any goroutine may read them. It is not promised to
// other Go programs.
package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/partmap/partmap/api"
)

// The settings of a node that was given none.
const (
	DefaultName            = "A"
	DefaultDataRoot        = "partmap-data"
	DefaultListen          = "127.0.0.1:7400"
	DefaultPeerListen      = "127.0.0.1:7401"
	DefaultElectionTimeout = time.Second
	DefaultSnapshotEvery   = 10_000
	DefaultHistoryLimit    = 1_000_000
	DefaultMetricsMaps     = 250
	DefaultJoinTimeout     = time.Minute
)

const (
	minElectionTimeout = 50 * time.Millisecond
	maxElectionTimeout = time.Minute
)

// Settings are what a user gave, one field to a flag. Start from [Defaults].
// An empty string is derived from the other settings.
type Settings struct {
	Name          string
	DataDir       string
	Zone          string
	Listen        string
	PeerListen    string
	Advertise     string
	PeerAdvertise string
	// Cluster lists the founders, as in "A=host1:7401,B=host2:7401".
	Cluster string
	// Join lists client addresses of a running cluster.
	Join        []string
	JoinTimeout time.Duration
	Security
	ElectionTimeout time.Duration
	SnapshotEvery   int
	HistoryLimit    int
	MetricsMaps     int
}

// Defaults returns the settings of a cluster of one on loopback.
func Defaults() Settings {
	return Settings{
		Name:            DefaultName,
		Listen:          DefaultListen,
		ElectionTimeout: DefaultElectionTimeout,
		SnapshotEvery:   DefaultSnapshotEvery,
		HistoryLimit:    DefaultHistoryLimit,
		MetricsMaps:     DefaultMetricsMaps,
		JoinTimeout:     DefaultJoinTimeout,
	}
}

// Node is one node's configuration, complete and valid.
type Node struct {
	Name    string
	DataDir string
	Zone    string
	Client  Endpoint
	Peer    Endpoint
	// Founders is sorted by name and includes this node, or is empty for a
	// cluster of one, and for a node that can only join.
	Founders    []Founder
	Join        []string
	JoinTimeout time.Duration
	Security
	ElectionTimeout time.Duration
	SnapshotEvery   int
	HistoryLimit    int
	MetricsMaps     int
}

// Endpoint is where a node listens, and what it tells others to dial.
type Endpoint struct {
	Listen Address
	// Advertise is never a wildcard. Its port is 0 if the system is to choose one.
	Advertise Address
}

// Resolve checks the settings and fills in what they leave out. An error is
// one sentence for the user.
func (s Settings) Resolve() (Node, error) {
	if err := s.checkValues(); err != nil {
		return Node{}, err
	}
	member, err := s.ResolveMember()
	if err != nil {
		return Node{}, err
	}
	peer, err := s.peerEndpoint(member.Founders)
	if err != nil {
		return Node{}, err
	}
	client, err := s.clientEndpoint(peer)
	if err != nil {
		return Node{}, err
	}
	if client.Listen == peer.Listen && client.Listen.Port != 0 {
		return Node{}, fmt.Errorf("clients and peers would both use %s; give --listen and --peer-listen different ports", client.Listen)
	}
	if err := s.check(client.Listen, peer.Listen); err != nil {
		return Node{}, err
	}
	return Node{
		Name:            s.Name,
		DataDir:         member.DataDir,
		Zone:            s.Zone,
		Client:          client,
		Peer:            peer,
		Founders:        member.Founders,
		ElectionTimeout: s.ElectionTimeout,
		SnapshotEvery:   s.SnapshotEvery,
		HistoryLimit:    s.HistoryLimit,
		MetricsMaps:     s.MetricsMaps,
		Join:            member.Join,
		JoinTimeout:     s.JoinTimeout,
		Security:        s.Security,
	}, nil
}

// ResolveMember is [Settings.Resolve] for work on a data directory, which opens no
// port. It checks and fills in only Name, DataDir, Founders and Join.
func (s Settings) ResolveMember() (Node, error) {
	if err := api.CheckName("node", s.Name); err != nil {
		return Node{}, fmt.Errorf("--name: %w", err)
	}
	founders, err := parseFounders(s.Cluster)
	if err != nil {
		return Node{}, err
	}
	join := tidy(s.Join)
	if _, err := addressOf(s.Name, founders); err != nil {
		if len(join) == 0 {
			return Node{}, err
		}
		founders = nil // a later member may share the founders' settings
	}
	return Node{Name: s.Name, DataDir: cmp.Or(s.DataDir, filepath.Join(DefaultDataRoot, s.Name)), Founders: founders, Join: join}, nil
}

// OnlyJoins reports whether the node can never start a cluster.
func (n Node) OnlyJoins() bool { return len(n.Founders) == 0 && len(n.Join) > 0 }

func (s Settings) checkValues() error {
	if err := api.CheckName("zone", s.Zone); s.Zone != "" && err != nil {
		return fmt.Errorf("--zone: %w", err)
	}
	switch {
	case s.ElectionTimeout < minElectionTimeout || s.ElectionTimeout > maxElectionTimeout:
		return fmt.Errorf("--election-timeout is %v; give %v to %v", s.ElectionTimeout, minElectionTimeout, maxElectionTimeout)
	case s.JoinTimeout <= 0:
		return fmt.Errorf("--join-timeout is %v; give how long to wait for the cluster, such as 1m", s.JoinTimeout)
	case s.SnapshotEvery < 1:
		return fmt.Errorf("--snapshot-every is %d; give a number of log entries, at least 1", s.SnapshotEvery)
	case s.HistoryLimit < 1:
		return fmt.Errorf("--history-limit is %d; give a number of partition changes, at least 1", s.HistoryLimit)
	case s.MetricsMaps < 0:
		return fmt.Errorf("--metrics-maps is %d; give a number of maps, or 0 for all", s.MetricsMaps)
	}
	return nil
}

// tidy drops the spaces around a list's entries, and the empty ones.
func tidy(list []string) (entries []string) {
	for _, entry := range list {
		if entry = strings.TrimSpace(entry); entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}
