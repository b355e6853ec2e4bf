package config

import (
	"errors"
	"fmt"
	"strings"
)

// Security names the files that protect a node's two ports.
type Security struct {
	TLSCert    string
	TLSKey     string
	AuthFile   string
	ClusterKey string
	// Insecure lets a port go beyond loopback without them.
	Insecure bool
}

func (s Security) check(client, peer Address) error {
	if (s.TLSCert == "") != (s.TLSKey == "") {
		return errors.New("give both --tls-cert and --tls-key, or neither")
	}
	var missing []string
	if s.TLSCert == "" {
		missing = append(missing, "--tls-cert and --tls-key")
	}
	if s.AuthFile == "" {
		missing = append(missing, `--auth-file (from "partmap token create")`)
	}
	const exposed = "%s would be reached at %s, which is not loopback; add %s, or --insecure if you trust that network"
	switch {
	case s.Insecure:
		return nil
	case !client.Loopback() && len(missing) > 0:
		return fmt.Errorf(exposed, "the client port", client, strings.Join(missing, " and "))
	case !peer.Loopback() && s.ClusterKey == "":
		return fmt.Errorf(exposed, "the peer port", peer, `--cluster-key (from "partmap keygen")`)
	}
	return nil
}
