package config

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAddressesAreDerivedAsUsersExpect(t *testing.T) {
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	host = strings.ToLower(host)
	for name, c := range map[string]struct {
		change func(*Settings)
		want   string // client listen and advertise, then peer listen and advertise
	}{
		"no flags": {func(*Settings) {}, "{127.0.0.1:7400 127.0.0.1:7400} {127.0.0.1:7401 127.0.0.1:7401}"},
		"a loopback entry": {
			func(s *Settings) { s.Name, s.Cluster = "B", "A=127.0.0.1:7401,B=localhost:7411" },
			"{127.0.0.1:7400 127.0.0.1:7400} {localhost:7411 localhost:7411}",
		},
		"an IP entry": {
			func(s *Settings) { s.Cluster, s.Listen, s.Insecure = "A=192.0.2.1:9,B=192.0.2.2:9", ":7400", true },
			"{:7400 192.0.2.1:7400} {192.0.2.1:9 192.0.2.1:9}",
		},
		"a name that does not resolve": {
			func(s *Settings) { s.Cluster, s.Listen, s.Insecure = "A=a.invalid:9", "[::]:80", true },
			"{[::]:80 a.invalid:80} {0.0.0.0:9 a.invalid:9}",
		},
		"a forwarded port": {
			func(s *Settings) {
				s.Cluster, s.PeerListen, s.Advertise = "A=a.invalid:9", "127.0.0.1:8", "b.invalid:1"
			},
			"{127.0.0.1:7400 b.invalid:1} {127.0.0.1:8 a.invalid:9}",
		},
		"wildcards alone": {
			func(s *Settings) { s.Listen, s.PeerListen, s.Insecure = "0.0.0.0:1", ":2", true },
			"{0.0.0.0:1 " + host + ":1} {:2 " + host + ":2}",
		},
	} {
		settings := Defaults()
		c.change(&settings)
		node, err := settings.Resolve()
		if got := fmt.Sprint(node.Client, node.Peer); err != nil || got != c.want {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, c.want)
		}
	}
}

func TestFoundersAgreeHoweverTheListIsTyped(t *testing.T) {
	want := []Founder{{"n2", Address{"::1", 2}}, {"n10", Address{"host", 1}}}
	for _, list := range []string{"n2=[::1]:2,n10=host:1", " n10 = HOST:1 ,\n n2=[0::1]:02,"} {
		if got, err := parseFounders(list); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %v, %v; want %v", list, got, err, want)
		}
	}
}

func TestEachListenerBeyondLoopbackNeedsItsOwnProtection(t *testing.T) {
	const home, abroad = "127.0.0.1:", "192.0.2.1:"
	for _, c := range []struct {
		client, peer string
		security     Security
		want         string
	}{
		{abroad, home, Security{TLSCert: "c", TLSKey: "k", AuthFile: "a"}, ""},
		{abroad, home, Security{TLSCert: "c", TLSKey: "k", ClusterKey: "k"}, "add --auth-file"},
		{abroad, home, Security{AuthFile: "a", ClusterKey: "k"}, "add --tls-cert and --tls-key, or"},
		{home, abroad, Security{ClusterKey: "k"}, ""},
		{abroad, abroad, Security{TLSCert: "c", TLSKey: "k", AuthFile: "a"}, "add --cluster-key"},
		{abroad, abroad, Security{Insecure: true}, ""},
	} {
		settings := Defaults()
		settings.Listen, settings.PeerListen, settings.Security = c.client+"1", c.peer+"2", c.security
		if _, err := settings.Resolve(); (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestOnlyAFounderMustBeWhereItsListSays(t *testing.T) {
	settings := Defaults()
	settings.Cluster, settings.PeerAdvertise = "A=localhost:1,B=localhost:2", "localhost:3"
	node, err := settings.Resolve()
	if err != nil || node.Peer.Advertise.Port != 3 || !strings.Contains(fmt.Sprint(node.CheckFounder()), "--cluster lists A at localhost:1") {
		t.Errorf("a founder that moved: %v, %v, %v", node.Peer, err, node.CheckFounder())
	}
	settings.Name, settings.Join = "D", []string{" localhost:4", ""}
	if node, err = settings.Resolve(); err != nil || node.Founders != nil || !slices.Equal(node.Join, []string{"localhost:4"}) {
		t.Errorf("a later member: %+v, %v", node, err)
	}
}

func TestBadSettingsAreRefusedInOneSentence(t *testing.T) {
	for want, change := range map[string]func(*Settings){
		`--name: "a b" is not a valid node name`:         func(s *Settings) { s.Name = "a b" },
		`--zone: "a/b" is not a valid zone name`:         func(s *Settings) { s.Zone = "a/b" },
		"--election-timeout is 1ms":                      func(s *Settings) { s.ElectionTimeout = time.Millisecond },
		"--snapshot-every is 0":                          func(s *Settings) { s.SnapshotEvery = 0 },
		"--history-limit is -1":                          func(s *Settings) { s.HistoryLimit = -1 },
		`--listen is "7400"; give HOST:PORT`:             func(s *Settings) { s.Listen = "7400" },
		`--listen is "http://a"; give HOST:PORT`:         func(s *Settings) { s.Listen = "http://a" },
		"its port must be a number":                      func(s *Settings) { s.PeerListen = "localhost:70000" },
		"its host must be an IP address or a DNS name":   func(s *Settings) { s.Advertise = "a b:1" },
		`--advertise is "0.0.0.0:1", which nobody can`:   func(s *Settings) { s.Advertise = "0.0.0.0:1" },
		`A in --cluster is "a:0", which nobody can dial`: func(s *Settings) { s.Cluster = "A=a:0" },
		"the client port would be reached at :7400":      func(s *Settings) { s.Listen = ":7400" },
		"the peer port would be reached at 192.0.2.1:1":  func(s *Settings) { s.Cluster = "A=192.0.2.1:1" },
		"would both use 127.0.0.1:7401":                  func(s *Settings) { s.Listen = DefaultPeerListen },
		"named A, but --cluster lists only B, C":         func(s *Settings) { s.Cluster = "C=c:1,B=b:1" },
		"lists A twice":                                  func(s *Settings) { s.Cluster = "A=a:1,A=b:1" },
		"lists both A and B at a:1":                      func(s *Settings) { s.Cluster = "A=a:1,B=a:1" },
		`has the entry "a:1"; give NAME=HOST:PORT`:       func(s *Settings) { s.Cluster = "a:1" },
		"--join-timeout is 0s":                           func(s *Settings) { s.JoinTimeout = 0 },
		"give both --tls-cert and --tls-key":             func(s *Settings) { s.TLSCert = "cert" },
	} {
		settings := Defaults()
		change(&settings)
		if _, err := settings.Resolve(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v; want one line with %q", err, want)
		}
	}
}
