package transport

import (
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/partmap/partmap/raftnode"
)

func TestOutsidersAreRefusedAndLoggedOnce(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*hello)
		want   refusal
	}{
		"version":        {func(h *hello) { h.Version++ }, refusedVersion},
		"cluster":        {func(h *hello) { h.ClusterID = "theirs" }, refusedCluster},
		"recipient":      {func(h *hello) { h.To = 2 }, refusedAddress},
		"own id":         {func(h *hello) { h.ID = 1 }, refusedAddress},
		"no id":          {func(h *hello) { h.ID = 0 }, refusedStranger},
		"name":           {func(h *hello) { h.Name = "other" }, refusedStranger},
		"no incarnation": {func(h *hello) { h.Incarnation = "" }, refusedStranger},
		"address":        {func(h *hello) { h.PeerAddress = "portless" }, refusedStranger},
		"stream":         {func(h *hello) { h.Stream = "other" }, refusedStranger},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := newNode(t, 1, never), newNode(t, 2, never)
			a.run(membershipOf(a, b))
			h := b.hello(1, streamMessages)
			c.change(&h)
			for range 3 {
				conn, answer := impersonate(a, h)
				if rest, err := io.ReadAll(conn); answer.Refusal != c.want || len(rest) > 0 || err != nil {
					t.Fatalf("got %q, then %q, %v", answer.Refusal, rest, err)
				}
			}
			if strings.Count(a.logged(), "\n") != 1 {
				t.Errorf("logged %q", a.logged())
			}
			b.run(membershipOf(a, b)).awaitReachable(a, true)
		})
	}
}

func TestConnectionWithoutAHelloIsClosed(t *testing.T) {
	t.Parallel()
	a := newNode(t, 1, brisk/10)
	a.run(membershipOf(a))
	for _, text := range []string{"", "GET ", "\x00\x00\x00\x02[]", "\x00\x00\x00\x09{"} {
		conn, err := net.Dial("tcp", a.config.Self.PeerAddress)
		must(t, err)
		defer conn.Close()
		must(t, conn.SetDeadline(time.Now().Add(patience)))
		_, err = io.WriteString(conn, text)
		must(t, err)
		if answer, err := io.ReadAll(conn); len(answer) > 0 || err != nil {
			t.Errorf("%q got %q, %v", text, answer, err)
		}
	}
}

func expectRejoin(t *testing.T, n *node, removed bool, remedy string) {
	t.Helper()
	err := await(t, n.result)
	if rejoin, ok := errors.AsType[*RejoinError](err); !ok || rejoin.Removed != removed || !strings.Contains(err.Error(), remedy) {
		t.Fatalf("Run returned %v", err)
	}
}

func TestWipedNodeIsToldHowToRejoin(t *testing.T) {
	a, b := pair(t, never)
	b.halt()
	config := b.config
	config.Self.Incarnation, config.Incarnations = "second", memoryIncarnations{}
	b = configured(t, listen(t, config.Self.PeerAddress), config)
	b.run(membershipOf(a, b)).Send(message(2, 1, 1, 1))
	expectRejoin(t, b, false, "partmap member remove n2")
	if len(a.messages) > 0 || len(a.result) > 0 {
		t.Error("it disturbed its peer")
	}
}

func TestRemovedNodeGetsItsLastMessagesAndIsTold(t *testing.T) {
	t.Parallel()
	a, b := pair(t, 2*brisk)
	a.SetMembership(raftnode.Membership{Members: membershipOf(a).Members, NextID: 3})
	a.Send(message(1, 2, 1, 1))
	b.expectMessage(1)
	expectRejoin(t, b, true, "--join")
	eventually(t, "it is forgotten", func() bool { return a.peer(2) == nil })
}

func TestOnlyATrueMemberIsBelievedOrSentTo(t *testing.T) {
	for name, change := range map[string]func(*hello){
		"another cluster":       func(h *hello) { h.ClusterID, h.Refusal = "theirs", refusedRemoved },
		"another member":        func(h *hello) { h.ID, h.Refusal = 3, refusedRemoved },
		"a wiped member":        func(h *hello) { h.Incarnation, h.Refusal = "second", refusedWiped },
		"a wiped, willing peer": func(h *hello) { h.Incarnation = "second" },
	} {
		t.Run(name, func(t *testing.T) {
			a, b := newNode(t, 1, never), newNode(t, 2, never)
			a.config.Incarnations = memoryIncarnations{2: "first"}
			a.run(membershipOf(a, b)).Send(message(1, 2, 1, 1))
			conn, err := b.listener.Accept()
			must(t, err)
			defer conn.Close()
			must(t, conn.SetDeadline(time.Now().Add(patience)))
			_, err = readHello(conn)
			must(t, err)
			answer := b.hello(1, streamMessages)
			change(&answer)
			must(t, writeHello(conn, answer))
			if sent, err := io.ReadAll(conn); len(sent) > 0 || err != nil {
				t.Errorf("it was sent %q, %v", sent, err)
			}
			a.halt()
			must(t, await(t, a.result))
		})
	}
}

func TestNewerMemberIsAnsweredAtItsOwnAddress(t *testing.T) {
	a, b := newNode(t, 1, never), newNode(t, 2, never)
	a.run(membershipOf(a))
	b.run(membershipOf(a, b)).Send(message(2, 1, 1, 1))
	a.expectMessage(1)
	a.Send(message(1, 2, 2, 1))
	b.expectMessage(2)

	h := b.hello(1, streamMessages)
	for h.ID = 3; h.ID <= maxNewcomers+2; h.ID++ {
		if _, answer := impersonate(a, h); (answer.Refusal != "") != (h.ID == maxNewcomers+2) {
			t.Fatalf("newcomer %d: refusal %q", h.ID-1, string(answer.Refusal))
		}
	}
}

func TestMovedMemberIsReachedAtItsNewAddress(t *testing.T) {
	a, old, moved := newNode(t, 1, never), newNode(t, 2, never), newNode(t, 2, never)
	old.listener.Close()
	a.run(membershipOf(a, old))
	moved.run(membershipOf(a, moved)).awaitReachable(a, true)
	a.Send(message(1, 2, 1, 1))
	moved.expectMessage(1)
}

type fullDisk struct{}

func (fullDisk) Remember(raftnode.ID, string) (string, error) { return "", io.ErrShortWrite }

func TestFailureToRememberStopsTheNode(t *testing.T) {
	a, b := newNode(t, 1, never), newNode(t, 2, never)
	a.config.Incarnations = fullDisk{}
	a.run(membershipOf(a, b))
	b.run(membershipOf(a, b))
	if err := await(t, a.result); !errors.Is(err, io.ErrShortWrite) {
		t.Fatalf("Run returned %v", err)
	}
}
