package transport

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"slices"
)

const (
	keyBlockType = "PARTMAP CLUSTER KEY"
	// tlsHandshakeStart is the first two bytes of a TLS connection.
	tlsHandshakeStart = 0x1603
)

// keyError is a connection whose two ends do not have the same key.
type keyError string

func (e keyError) Error() string { return string(e) }

const (
	errOtherKey   keyError = "a peer has another --cluster-key than this node; give every node a copy of the same file"
	errKeyNeeded  keyError = "a peer uses --cluster-key, and this node has none; give every node a copy of the same file"
	errKeyMissing keyError = "a peer has no --cluster-key, and this node has one; give every node a copy of the same file"
)

var errNotAKey = errors.New(`it is not a whole cluster key; copy it again from another node, or make one with "partmap keygen"`)

// Key is the secret that a cluster's nodes share: an Ed25519 private key. Each
// end of a connection proves through TLS that it holds it.
type Key struct{ config *tls.Config }

// GenerateKey returns the contents of a new key file.
func GenerateKey() []byte {
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	return pem.EncodeToMemory(&pem.Block{Type: keyBlockType, Bytes: seed})
}

// ParseKey reads a key file. If that holds several keys, the node uses the
// first and accepts them all, so that a running cluster can change its key.
func ParseKey(file []byte) (*Key, error) {
	var keys []ed25519.PrivateKey
	for block, rest := pem.Decode(bytes.TrimPrefix(file, []byte("\uFEFF"))); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != keyBlockType || len(block.Bytes) != ed25519.SeedSize {
			return nil, errNotAKey
		}
		keys = append(keys, ed25519.NewKeyFromSeed(block.Bytes))
	}
	// pem skips a block that it cannot read.
	if len(keys) == 0 || len(keys) != bytes.Count(file, []byte("-----BEGIN")) {
		return nil, errNotAKey
	}
	// The certificate only carries the public key, so no clock or host name matters.
	blank := &x509.Certificate{}
	certificate, err := x509.CreateCertificate(rand.Reader, blank, blank, keys[0].Public(), keys[0])
	if err != nil {
		return nil, err
	}
	return &Key{&tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: keys[0]}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		// This skips only chains and names. TLS still checks that the other end
		// holds the private key of its certificate, which must be one of ours.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			theirs, _ := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
			if !slices.ContainsFunc(keys, func(key ed25519.PrivateKey) bool { return theirs.Equal(key.Public()) }) {
				return errOtherKey
			}
			return nil
		},
	}}, nil
}

// secure puts a new link under TLS, as tls.Client or tls.Server, unless k is nil.
func (k *Key) secure(l *link, side func(net.Conn, *tls.Config) *tls.Conn) error {
	if k == nil {
		return nil
	}
	conn := side(l.socket, k.config)
	l.conn = conn
	err := conn.Handshake()
	// A hello starts with a small length.
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && bytes.HasPrefix(plain.RecordHeader[:], []byte{0, 0}) {
		return errKeyMissing
	}
	return err
}

func (t *Transport) warnOfKey(l *link, err error) {
	if cause, ok := errors.AsType[keyError](err); ok {
		t.warn(cause.Error(), "remote", l.socket.RemoteAddr().String())
	}
}
