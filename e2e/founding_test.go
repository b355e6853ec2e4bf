package e2e

import (
	"net"
	"os"
	"testing"
)

// restoredOnC returns a stopped cluster in which C holds a backup, and A and B nothing.
func restoredOnC(t *testing.T) cluster {
	source := startCluster(t, 1, direct)[0]
	source.set("p7", "s4")
	c := newCluster(t, 3, direct)
	c[2].restore(source.backup())
	source.kill()
	return c
}

func TestEmptyFoundersGiveWayToARestoredNode(t *testing.T) {
	t.Parallel()
	c := restoredOnC(t)
	for _, n := range c {
		n.flags = append(n.flags, "--join", c[0].address+","+c[1].address+","+c[2].address)
	}
	c[:2].start()
	c[:2].leader()
	c[2].start()
	for _, n := range c[:2] {
		n.wantLastWords(2, "founder C", "another cluster, which has data", "--join")
	}

	// The advice works.
	for _, n := range c[:2] {
		must(t, os.RemoveAll(n.dataDir))
	}
	c[:2].start()
	c.awaitVoters()
	c[0].wantOwner("p7", "s4")
}

func TestAClusterWithDataGivesWayToNobody(t *testing.T) {
	t.Parallel()
	c := restoredOnC(t)
	c[:2].start()
	c[:2].leader().set("p7", "s9")
	c[:2].converged()
	c[:2].kill() // so that they start with a state that is behind their log
	c[2].start()
	c[:2].start()
	for _, n := range c[:2] {
		n.awaitLog("two clusters")
	}
	c[:2].leader().wantOwner("p7", "s9")
}

func TestAFounderFindsItsClusterBehindSilentAndEmptyNodes(t *testing.T) {
	t.Parallel()
	running, empty := startCluster(t, 1, direct)[0], startCluster(t, 1, direct)[0]
	running.set("p7", "s4")
	var endpoints string
	for range 4 { // as nodes are that have yet to start
		silent, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer silent.Close()
		endpoints += silent.Addr().String() + ","
	}
	b := newCluster(t, 3, direct, "--join", endpoints+empty.address+","+running.address)[1]
	b.start()
	if got, want := b.status().ClusterID, running.status().ClusterID; got != want {
		t.Fatalf("B is in cluster %s, want %s", got, want)
	}
}
