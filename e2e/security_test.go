package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
)

// selfSigned returns a certificate for loopback and its key, as PEM.
func selfSigned(t *testing.T) (certificate, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	must(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

// secrets is the files of a secured cluster, made as the manual says.
type secrets struct {
	access
	certFile, keyFile, authFile, clusterKey string
}

func newSecrets(t *testing.T) secrets {
	dir := t.TempDir()
	certificate, key := selfSigned(t)
	s := secrets{certFile: saved(t, certificate), keyFile: saved(t, key), authFile: filepath.Join(dir, "tokens"), clusterKey: filepath.Join(dir, "cluster.key")}
	partmap(t, "keygen", s.clusterKey)
	token := partmap(t, "token", "create", "ops", "--role", "admin", "--auth-file", s.authFile)
	s.access = access{caFile: saved(t, certificate), tokenFile: saved(t, token), token: strings.TrimSpace(token)}
	return s
}

// protect gives the nodes a file of settings, as an editor on Windows saves it.
func (s secrets) protect(nodes ...*node) {
	for _, n := range nodes {
		settings := fmt.Sprintf("\uFEFFtls-cert: %s\r\ntls-key: %s\r\nauth-file: %s\r\ncluster-key: %s\r\n", s.certFile, s.keyFile, s.authFile, s.clusterKey)
		n.flags = append(n.flags, "--config", saved(n.t, settings))
		n.endpoint = n.with(s.access)
	}
}

// with returns another client of the same port.
func (e endpoint) with(access access) endpoint {
	e = newEndpoint(e.t, e.address)
	e.access = access
	authorities := x509.NewCertPool()
	authorities.AppendCertsFromPEM([]byte(contentOf(e.t, access.caFile)))
	e.client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: authorities}
	return e
}

func TestASecuredClusterAdmitsOnlyItsOwnAndTellsNoSecret(t *testing.T) {
	t.Parallel()
	s, c := newSecrets(t), newCluster(t, 3, direct, "--log-format", "json", "--log-level", "debug")
	s.protect(c...)
	c.start()
	c[0].command("set", "p7", "s4")
	c[1].with(access{caFile: s.caFile}).want(http.StatusUnauthorized, "GET /v1/partitions/p7", "")
	c[1].with(access{caFile: s.caFile, token: s.token + "X"}).want(http.StatusUnauthorized, "GET /v1/partitions/p7", "")
	newEndpoint(t, c[1].address).want(http.StatusBadRequest, "GET /v1/partitions/p7", "")

	readToken := strings.TrimSpace(partmap(t, "token", "create", "router", "--auth-file", s.authFile))
	reader := c[2].with(access{caFile: s.caFile, token: readToken})
	eventually(t, func() error { _, err := decode[api.Record](reader.send("GET /v1/partitions/p7", "")); return err })
	reader.want(http.StatusForbidden, "PUT /v1/partitions/p7", "s9")
	lease := fetch[api.Lease](c[0].endpoint, "POST /v1/servers/s4/lease"+patient, `{"ttl":"1h"}`).ID
	c[1].want(http.StatusOK, "PUT /v1/leases/"+lease+patient, "")
	c[1].want(http.StatusNotFound, "PUT /v1/lease/"+lease, "")

	d := newNode(t, "D", "--join", c[0].address, "--log-format", "json", "--log-level", "debug")
	s.protect(d)
	var told strings.Builder
	for _, flags := range [][]string{{"--ca-file", s.caFile}, {"--token-file", saved(t, readToken)}, {"--token-file", s.tokenFile}} {
		d.launch()
		d.wantExit(1)
		d.awaitLog("needs --ca-file, and --token-file with an admin token")
		told.WriteString(d.log())
		d.flags = append(d.flags, flags...)
	}
	d.start()
	c = append(c, d)
	c.awaitVoters()
	d.wantOwner("p7", "s4")

	for _, n := range c {
		scrape := n.want(http.StatusOK, "GET /metrics", "").body
		for _, idle := range []string{"partmap_wal_sync_duration_seconds_count ", "partmap_data_bytes "} {
			if !strings.Contains(scrape, "\n"+idle) || strings.Contains(scrape, "\n"+idle+"0\n") {
				t.Errorf("%s does not measure %s", n.name, idle)
			}
		}
		told.WriteString(n.log())
		if strings.Contains(scrape, lease) || strings.Contains(scrape, s.token) || strings.Contains(scrape, readToken) {
			t.Errorf("the metrics of %s hold a secret", n.name)
		}
	}
	secondLine := func(path string) string { return strings.Split(contentOf(t, path), "\n")[1] }
	for line := range strings.Lines(told.String()) {
		for _, secret := range []string{s.token, readToken, lease, secondLine(s.clusterKey), secondLine(s.keyFile)} {
			if strings.Contains(line, secret) || !json.Valid([]byte(line)) {
				t.Fatalf("this holds a secret, or is not JSON: %s", line)
			}
		}
	}
	for _, library := range []string{"pebble", "raft", "wal", "net/http"} {
		if !strings.Contains(told.String(), `":"`+library+`"`) {
			t.Errorf("the log has nothing from %s", library)
		}
	}
}

func TestACertificateIsRenewedWithoutARestart(t *testing.T) {
	t.Parallel()
	s, n := newSecrets(t), newNode(t, "A")
	s.protect(n)
	n.start()
	certificate, key := selfSigned(t)
	must(t, os.WriteFile(s.certFile, []byte(certificate), 0o600))
	n.awaitLog("keeping the earlier certificate") // the key is still the old one
	n.with(s.access).set("p7", "s4")

	must(t, os.WriteFile(s.keyFile, []byte(key), 0o600))
	n.awaitLog("certificate reloaded")
	s.caFile = saved(t, certificate)
	n.with(s.access).wantOwner("p7", "s4")
}

func TestADeathIsNoticedAtOnceUnderTLS(t *testing.T) {
	t.Parallel()
	const electionTimeout = 4 * time.Second
	leader, others := startCluster(t, 3, direct, "--cluster-key", saved(t, partmap(t, "keygen")), "--election-timeout", electionTimeout.String()).roles()
	leader.kill()
	others[0].want(http.StatusCreated, fmt.Sprint("PUT /v1/partitions/p7?timeout=", electionTimeout*8/10), "s4")
}

func TestANodeWithoutTheClusterKeyIsToldWhy(t *testing.T) {
	t.Parallel()
	c, key := newCluster(t, 3, direct), saved(t, partmap(t, "keygen"))
	keyed, odd := c[:2], c[2]
	for _, n := range keyed {
		n.flags = append(n.flags, "--cluster-key", key)
	}
	c.start()
	keyed.leader().set("p7", "s4")
	odd.awaitLog("a peer uses --cluster-key, and this node has none")
	restartWith := func(key string) {
		odd.want(http.StatusNotFound, "GET /v1/partitions/p7?consistency=stale", "")
		odd.kill()
		odd.flags = append(odd.flags, "--cluster-key", key)
		odd.start()
	}
	restartWith(saved(t, partmap(t, "keygen")))
	odd.awaitLog("a peer has another --cluster-key")
	restartWith(key)
	odd.wantOwner("p7", "s4")

	launch(t, "keygen", key).wantLastWords(2, "exists")
}
