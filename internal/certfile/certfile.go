// Package certfile keeps a port's TLS certificate current with two files. A [Pair] is safe for concurrent use.
package certfile

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"time"
)

const pollInterval = time.Second

// Pair is the last good pair that two files held.
type Pair struct {
	certFile, keyFile string
	logger            *slog.Logger
	current           atomic.Pointer[tls.Certificate]
}

// Open reads the files of --tls-cert and --tls-key.
func Open(certFile, keyFile string, logger *slog.Logger) (*Pair, error) {
	c := &Pair{certFile: certFile, keyFile: keyFile, logger: logger}
	if _, err := c.load(); err != nil {
		return nil, err
	}
	return c, nil
}

// Protect puts a port under TLS. It offers no HTTP/2, since the limits on slow
// clients work on whole connections.
func (c *Pair) Protect(listener net.Listener) net.Listener {
	return tls.NewListener(listener, &tls.Config{
		NextProtos:     []string{"http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.current.Load(), nil },
	})
}

// Validity returns the life of the certificate that ends first in the chain.
func (c *Pair) Validity() (begins, ends time.Time) {
	for _, encoded := range c.current.Load().Certificate {
		if certificate, err := x509.ParseCertificate(encoded); err == nil && (ends.IsZero() || certificate.NotAfter.Before(ends)) {
			begins, ends = certificate.NotBefore, certificate.NotAfter
		}
	}
	return begins, ends
}

func (c *Pair) load() (changed bool, err error) {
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

// Run picks up a renewed certificate, until ctx ends.
func (c *Pair) Run(ctx context.Context) {
	ticker := time.NewTicker(pollInterval)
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
