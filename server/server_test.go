package server

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/partmap/partmap/client"
	"github.com/partmap/partmap/config"
)

// TestMain shows that a stopped node, or one that could not start, leaves no goroutine behind.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func onFreePorts(t *testing.T) config.Node {
	settings := config.Defaults()
	settings.Listen, settings.PeerListen = "127.0.0.1:0", "127.0.0.1:0"
	settings.DataDir = filepath.Join(t.TempDir(), "data")
	settings.ElectionTimeout, settings.SnapshotEvery = 300*time.Millisecond, 5
	cfg, err := settings.Resolve()
	must(t, err)
	return cfg
}

func connect(t *testing.T, addresses ...string) *client.Client {
	c, err := client.New(client.Config{Endpoints: addresses})
	must(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func moveP7(t *testing.T, c *client.Client, owner string) {
	t.Helper()
	_, err := c.Set(t.Context(), "p7", owner)
	must(t, err)
}

func wantP7At(t *testing.T, c *client.Client, owner string) {
	t.Helper()
	if record, err := c.Get(t.Context(), "p7"); err != nil || record.Owner != owner {
		t.Fatalf("got %+v, %v; want the owner %s", record, err, owner)
	}
}

func startLocal(t *testing.T, template config.Node, nodes int) *Local {
	t.Helper()
	cluster, err := StartLocal(LocalOptions{Template: template, Nodes: nodes})
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Stop()) })
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(t, cluster.Ready(ctx))
	return cluster
}

func TestANodeRestartsWithItsData(t *testing.T) {
	cfg := onFreePorts(t)
	node, err := Start(cfg, Options{})
	must(t, err)
	moveP7(t, connect(t, node.Address()), "s4")
	must(t, node.Stop())

	node, err = Start(cfg, Options{})
	must(t, err)
	defer func() { must(t, node.Stop()) }()
	wantP7At(t, connect(t, node.Address()), "s4")
}

func TestATakenPortLeavesNoDataDirectory(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	cfg := onFreePorts(t)
	cfg.Peer.Listen.Port = uint16(taken.Addr().(*net.TCPAddr).Port)
	if _, err := Start(cfg, Options{}); err == nil || !strings.Contains(err.Error(), "choose another --peer-listen") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(cfg.DataDir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the data directory was made: %v", err)
	}
}

func TestEachLocalNodeStopsAndComesBack(t *testing.T) {
	cluster := startLocal(t, onFreePorts(t), 0)
	all := connect(t, cluster.Addresses()...)
	router, err := all.Router(t.Context()) // so that a watch is open
	must(t, err)
	defer router.Close()
	for i, name := range cluster.Names() {
		must(t, cluster.StopNode(name))
		for range 20 { // enough to need a snapshot
			moveP7(t, all, "s4")
		}
		moveP7(t, all, name)
		must(t, cluster.StartNode(name))
		wantP7At(t, connect(t, cluster.Addresses()[i]), name)
	}
}

func TestALocalClusterRestartsOnOtherPorts(t *testing.T) {
	template := onFreePorts(t)
	cluster := startLocal(t, template, 2)
	moveP7(t, connect(t, cluster.Addresses()...), "s4")
	if _, err := StartLocal(LocalOptions{Template: template}); err == nil || !strings.Contains(err.Error(), "in use by another node") {
		t.Errorf("a second cluster in the same directory: %v", err)
	}
	must(t, cluster.Stop())

	if _, err := StartLocal(LocalOptions{Template: template, Nodes: 5}); err == nil || !strings.Contains(err.Error(), "2 nodes, not 5") {
		t.Errorf("another size: %v", err)
	}
	wantP7At(t, connect(t, startLocal(t, template, 0).Addresses()[1]), "s4")
}

func TestSeveralFaultsStillMakeOneLastLine(t *testing.T) {
	err := cannotStart(config.Node{Name: "A", DataDir: "data"}, errors.Join(syscall.ENOSPC, syscall.EIO))
	if text := err.Error(); strings.Contains(text, "\n") || !strings.Contains(text, "(and more); free some space") || !errors.Is(err, syscall.EIO) {
		t.Errorf("got %q", text)
	}
}

func TestARestoreRefusesAClockThatWouldRepeatRevisions(t *testing.T) {
	cfg := onFreePorts(t)
	node, err := Start(cfg, Options{})
	must(t, err)
	c := connect(t, node.Address())
	moveP7(t, c, "s4")
	var backup bytes.Buffer
	must(t, errors.Join(c.Backup(t.Context(), &backup), node.Stop()))

	dir := filepath.Join(t.TempDir(), "restored")
	_, err = Restore(bytes.NewReader(backup.Bytes()), dir, "A", time.UnixMicro(1))
	if _, absent := os.Stat(dir); err == nil || !strings.Contains(err.Error(), "set the clock right") || absent == nil {
		t.Errorf("got %v, and for the directory %v", err, absent)
	}
	if restored, err := Restore(bytes.NewReader(backup.Bytes()), dir, "A", time.UnixMicro(2)); err != nil || restored.Revision != 2 {
		t.Errorf("a microsecond later: %+v, %v", restored, err)
	}
}
