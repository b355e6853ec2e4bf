package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/partmap/partmap/config"
	"github.com/partmap/partmap/datadir"
	"github.com/partmap/partmap/raftnode"
)

type listeners struct{ client, peer net.Listener }

// listen takes both ports or neither, and writes those that the system chose into cfg.
func listen(cfg *config.Node) (l listeners, err error) {
	if l.client, err = listenAt(&cfg.Client, "--listen"); err != nil {
		return listeners{}, err
	}
	if l.peer, err = listenAt(&cfg.Peer, "--peer-listen"); err != nil {
		l.client.Close()
		return listeners{}, err
	}
	return l, nil
}

func listenAt(endpoint *config.Endpoint, flag string) (net.Listener, error) {
	listener, err := net.Listen("tcp", endpoint.Listen.String())
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%s is already in use; stop what listens there, or choose another %s", endpoint.Listen, flag)
	case err != nil:
		return nil, fmt.Errorf("%w; give %s an address of this machine, with a port that you may use", err, flag)
	}
	endpoint.Listen.Port = uint16(listener.Addr().(*net.TCPAddr).Port)
	if endpoint.Advertise.Port == 0 {
		endpoint.Advertise.Port = endpoint.Listen.Port
	}
	return listener, nil
}

func (l listeners) close() {
	l.client.Close()
	l.peer.Close()
}

// httpLog takes net/http's own messages. Anyone who can reach the port can fail
// a handshake, at any rate, and learns the reason, so that is only for debugging.
type httpLog struct{ logger *slog.Logger }

func (h httpLog) Write(line []byte) (int, error) {
	level, detail := slog.LevelWarn, strings.TrimSpace(string(line))
	if strings.HasPrefix(detail, "http: TLS handshake error") {
		level = slog.LevelDebug
	}
	h.logger.Log(context.Background(), level, detail, "library", "net/http")
	return len(line), nil
}

// incarnations gives the data directory's record the transport's type of id.
type incarnations struct{ peers *datadir.Peers }

func (i incarnations) Remember(id raftnode.ID, incarnation string) (string, error) {
	return i.peers.Remember(uint64(id), incarnation)
}

// readdressed is a transport that finds the named members at other addresses.
type readdressed struct {
	raftnode.Transport
	addresses map[string]string
}

func (r readdressed) SetMembership(membership raftnode.Membership) {
	membership.Members = slices.Clone(membership.Members)
	for i, member := range membership.Members {
		if address, moved := r.addresses[member.Name]; moved {
			membership.Members[i].PeerAddress = address
		}
	}
	r.Transport.SetMembership(membership)
}
