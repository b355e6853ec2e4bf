package transport

import (
	"bytes"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"time"
)

// keyed returns a node that has these keys in its file, or no file.
func keyed(t *testing.T, n *node, keys ...[]byte) *node {
	if len(keys) > 0 {
		var err error
		n.config.Key, err = ParseKey(slices.Concat(keys...))
		must(t, err)
	}
	return n
}

func TestPeersThatShareAKeyTalkAndNoticeADeath(t *testing.T) {
	old, fresh := GenerateKey(), GenerateKey()
	edited := append([]byte("\uFEFF"), bytes.ReplaceAll(old, []byte("\n"), []byte(" \r\n"))...)
	for name, files := range map[string][2][][]byte{
		"one key":             {{old}, {old}},
		"saved by an editor":  {{old}, {edited}},
		"a new key added":     {{old}, {old, fresh}},
		"a new key put first": {{old, fresh}, {fresh, old}},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := keyed(t, newNode(t, 1, never), files[0]...), keyed(t, newNode(t, 2, never), files[1]...)
			connect(a, b)
			b.Send(message(2, 1, 1, 1<<20))
			a.expectMessage(1)
			b.listener.Close()
			b.halt()
			a.awaitEvent("dead 2")
		})
	}
}

func TestBothEndsOfAKeyMismatchAreToldWhy(t *testing.T) {
	for name, c := range map[string]struct {
		theirs       [][]byte
		wantA, wantB keyError
	}{
		"another key": {[][]byte{GenerateKey()}, errOtherKey, errOtherKey},
		"none":        {nil, errKeyMissing, errKeyNeeded},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := keyed(t, newNode(t, 1, never), GenerateKey()), keyed(t, newNode(t, 2, never), c.theirs...)
			a.run(membershipOf(a, b)).Send(message(1, 2, 1, 1))
			b.run(membershipOf(a, b)).Send(message(2, 1, 1, 1))
			eventually(t, "both have logged it", func() bool {
				return strings.Contains(a.logged(), c.wantA.Error()) && strings.Contains(b.logged(), c.wantB.Error())
			})
			if len(a.messages)+len(b.messages) > 0 {
				t.Error("a message got through")
			}
		})
	}
}

func TestOnlyAHolderOfTheKeyGetsAHello(t *testing.T) {
	key := GenerateKey()
	a, b := keyed(t, newNode(t, 1, never), key), keyed(t, newNode(t, 2, never), key)
	a.run(membershipOf(a, b))
	ours, other := a.config.Key.config.Certificates[0], keyed(t, newNode(t, 3, never), GenerateKey()).config.Key.config.Certificates[0]
	showing := func(certificates ...tls.Certificate) func(net.Conn) net.Conn {
		return func(conn net.Conn) net.Conn {
			return tls.Client(conn, &tls.Config{InsecureSkipVerify: true, Certificates: certificates})
		}
	}
	for name, wrap := range map[string]func(net.Conn) net.Conn{
		"no TLS":                          func(conn net.Conn) net.Conn { return conn },
		"no certificate":                  showing(),
		"another key":                     showing(other),
		"the certificate without its key": showing(tls.Certificate{Certificate: ours.Certificate, PrivateKey: other.PrivateKey}),
		"the key":                         showing(ours),
	} {
		conn, err := net.Dial("tcp", a.config.Self.PeerAddress)
		must(t, err)
		defer conn.Close()
		must(t, conn.SetDeadline(time.Now().Add(patience)))
		conn = wrap(conn)
		_ = writeHello(conn, b.hello(1, streamMessages)) // the answer tells
		if answer, err := readHello(conn); (err == nil) != (name == "the key") {
			t.Errorf("%s got %+v, %v", name, answer, err)
		}
	}
}

func TestAFileThatIsNoWholeKeyIsRefused(t *testing.T) {
	key := string(GenerateKey())
	for _, file := range []string{"", "hunter2", key[:50], key + key[:50], key[:40] + key[44:], strings.ReplaceAll(key, keyBlockType, "PRIVATE KEY")} {
		if _, err := ParseKey([]byte(file)); !errors.Is(err, errNotAKey) {
			t.Errorf("%q gave %v", file, err)
		}
	}
}
