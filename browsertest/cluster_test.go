package browsertest

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/partmap/partmap/auth"
	"github.com/partmap/partmap/cli"
	"github.com/partmap/partmap/config"
	"github.com/partmap/partmap/server"
)

// limitedMap is the only one that the cluster's limited token may use.
const limitedMap = "limited"

// cluster is three nodes with TLS and tokens. Tests share it, and each has its own maps.
type cluster struct {
	certificate tls.Certificate
	start       func() error // it does so once
	// steady is held for reading by each request but a watch, so that one test's
	// change of leader leaves no write of another in doubt.
	steady sync.RWMutex

	dir            string
	nodes          *server.Local
	transport      *http.Transport
	admin, limited string // tokens
}

// newCluster makes only the certificate, which the browser must be told of before it starts.
func newCluster() (*cluster, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(365 * 24 * time.Hour)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(signed)
	c := &cluster{certificate: tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key, Leaf: leaf}}
	c.start = sync.OnceValue(c.startNodes)
	return c, err
}

// keyHash is how Chromium is told to trust this one certificate.
func (c *cluster) keyHash() string {
	hash := sha256.Sum256(c.certificate.Leaf.RawSubjectPublicKeyInfo)
	return base64.StdEncoding.EncodeToString(hash[:])
}

func (c *cluster) startNodes() (err error) {
	if c.dir, err = os.MkdirTemp("", "browsertest"); err != nil {
		return err
	}
	settings := config.Defaults()
	settings.Listen, settings.PeerListen, settings.DataDir = "127.0.0.1:0", "127.0.0.1:0", filepath.Join(c.dir, "data")
	settings.ElectionTimeout = 3 * time.Second // on a busy machine too, only the tests change the leader
	if settings.Security, err = c.writeSecrets(); err != nil {
		return err
	}
	template, err := settings.Resolve()
	if err != nil {
		return err
	}
	if c.nodes, err = server.StartLocal(server.LocalOptions{Template: template, Nodes: 3}); err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AddCert(c.certificate.Leaf)
	c.transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 32}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return c.nodes.Ready(ctx)
}

func (c *cluster) writeSecrets() (config.Security, error) {
	files := config.Security{TLSCert: filepath.Join(c.dir, "node.crt"), TLSKey: filepath.Join(c.dir, "node.key"), AuthFile: filepath.Join(c.dir, "tokens")}
	key, keyErr := x509.MarshalPKCS8PrivateKey(c.certificate.PrivateKey)
	var adminErr, limitedErr error
	c.admin, adminErr = auth.Create(files.AuthFile, auth.Token{Name: "ops", Role: auth.Admin})
	c.limited, limitedErr = auth.Create(files.AuthFile, auth.Token{Name: "guest", Role: auth.Read, Maps: []string{limitedMap}})
	return files, cmp.Or(keyErr, adminErr, limitedErr,
		os.WriteFile(filepath.Join(c.dir, "admin.token"), []byte(c.admin), 0o600),
		os.WriteFile(files.TLSCert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.certificate.Leaf.Raw}), 0o600),
		os.WriteFile(files.TLSKey, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}

func (c *cluster) stop() (err error) {
	if c.nodes != nil {
		err = c.nodes.Stop()
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}

// RoundTrip sends a request to a node, but not during a change of leader.
func (c *cluster) RoundTrip(request *http.Request) (*http.Response, error) {
	c.steady.RLock()
	defer c.steady.RUnlock()
	return c.transport.RoundTrip(request)
}

// node returns one as an admin reaches it.
func (c *cluster) node(p *page, index int) site {
	return site{t: p.t, url: "https://" + c.nodes.Addresses()[index], transport: c}.with("Authorization", "Bearer "+c.admin)
}

// command runs partmap against the nodes, as an admin.
func (c *cluster) command(t *testing.T, args ...string) (stdout, stderr string) {
	var out, complaint strings.Builder
	cli.Run(t.Context(), append(args, "--endpoints", "https://"+strings.Join(c.nodes.Addresses(), ",https://"),
		"--ca-file", filepath.Join(c.dir, "node.crt"), "--token-file", filepath.Join(c.dir, "admin.token")), strings.NewReader(""), &out, &complaint)
	return out.String(), complaint.String()
}

// changeLeader returns once the page shows the new one.
func (c *cluster) changeLeader(p *page) {
	p.t.Helper()
	p.await("a later term", fmt.Sprintf(`+document.querySelector("#cluster").innerText.match(/leads in term (\d+)/)?.[1] > %d`, c.handOver(p)))
}

// handOver returns the term that it ended.
func (c *cluster) handOver(p *page) uint64 {
	p.t.Helper()
	c.steady.Lock()
	defer c.steady.Unlock()
	node := c.node(p, 0)
	node.transport = c.transport
	before := answerOf[struct {
		Leader string `json:"leader"`
		Term   uint64 `json:"term"`
	}](node, "GET /v1/cluster", "")
	names := c.nodes.Names()
	node.send("POST /v1/cluster/leader", fmt.Sprintf(`{"to":%q}`, names[(slices.Index(names, before.Leader)+1)%len(names)]))
	must(p.t, c.nodes.Ready(p.t.Context()))
	return before.Term
}
