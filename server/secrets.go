package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/partmap/partmap/auth"
	"github.com/partmap/partmap/config"
	"github.com/partmap/partmap/transport"
)

const certificatePollInterval = time.Second

// secrets protect a node's ports. Each is nil if it was not configured.
type secrets struct {
	certificate *certificate
	tokens      *auth.File
	clusterKey  *transport.Key
}

// GenerateClusterKey returns the contents of a new file for --cluster-key.
func GenerateClusterKey() []byte { return transport.GenerateKey() }

func readSecrets(files config.Security, logger *slog.Logger) (s secrets, err error) {
	if files.TLSCert != "" {
		s.certificate = &certificate{certFile: files.TLSCert, keyFile: files.TLSKey, logger: logger}
		if _, err := s.certificate.load(); err != nil {
			return s, err
		}
	}
	if files.AuthFile != "" {
		if s.tokens, err = auth.Open(files.AuthFile, logger); err != nil {
			return s, err
		}
	}
	if files.ClusterKey != "" {
		file, err := os.ReadFile(files.ClusterKey)
		if err != nil {
			return s, fmt.Errorf(`--cluster-key: %w; copy it from another node, or make one with "partmap keygen"`, err)
		}
		if s.clusterKey, err = transport.ParseKey(file); err != nil {
			return s, fmt.Errorf("--cluster-key %s: %w", files.ClusterKey, err)
		}
	}
	return s, nil
}

// protect puts the client port under TLS, if there is a certificate. It offers
// no HTTP/2, since the limits on slow clients work on whole connections.
func (s secrets) protect(listener net.Listener) net.Listener {
	if s.certificate == nil {
		return listener
	}
	return tls.NewListener(listener, &tls.Config{
		NextProtos:     []string{"http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate.current.Load(), nil },
	})
}

// keepCurrent picks up a renewed certificate and changed tokens, until ctx ends.
func (s secrets) keepCurrent(ctx context.Context) {
	var watchers sync.WaitGroup
	if s.certificate != nil {
		watchers.Go(func() { s.certificate.run(ctx) })
	}
	if s.tokens != nil {
		watchers.Go(func() { s.tokens.Run(ctx) })
	}
	watchers.Wait()
}

// certificate is the last good pair that two files held.
type certificate struct {
	certFile, keyFile string
	logger            *slog.Logger
	current           atomic.Pointer[tls.Certificate]
}

func (c *certificate) load() (changed bool, err error) {
	chain, chainErr := os.ReadFile(c.certFile)
	key, keyErr := os.ReadFile(c.keyFile)
	pair, err := tls.X509KeyPair(withoutMark(chain), withoutMark(key))
	if err := cmp.Or(chainErr, keyErr, err); err != nil {
		return false, fmt.Errorf("--tls-cert %s and --tls-key %s: %w; give a PEM certificate and its unencrypted key", c.certFile, c.keyFile, err)
	}
	old := c.current.Swap(&pair)
	return old == nil || !slices.EqualFunc(old.Certificate, pair.Certificate, slices.Equal), nil
}

// withoutMark drops the byte order mark of a file that an editor saved.
func withoutMark(file []byte) []byte { return bytes.TrimPrefix(file, []byte("\uFEFF")) }

func (c *certificate) run(ctx context.Context) {
	ticker := time.NewTicker(certificatePollInterval)
	defer ticker.Stop()
	var fault string // which is logged once
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		changed, err := c.load()
		if changed {
			c.logger.Info("certificate reloaded", "file", c.certFile)
		}
		if err != nil && err.Error() != fault {
			c.logger.Error("keeping the earlier certificate", "error", err)
		}
		fault = fmt.Sprint(err)
	}
}
