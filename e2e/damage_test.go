package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/partmap/partmap/api"
)

// files returns the names that match a pattern in the node's data directory.
func (n *node) files(pattern string) []string {
	n.t.Helper()
	paths, err := filepath.Glob(filepath.Join(n.dataDir, pattern))
	if len(paths) == 0 {
		n.t.Fatalf("%s has no file %s: %v", n.name, pattern, err)
	}
	return paths
}

func edit(t *testing.T, path string, change func(data []byte)) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	change(data)
	must(t, os.WriteFile(path, data, 0o600))
}

func TestATornWriteIsTrimmed(t *testing.T) {
	t.Parallel()
	const sectorBytes = 512
	c := startCluster(t, 3, proxied, "--election-timeout", "2s")
	torn, others := c.roles()
	torn.set("p7", "s4")

	// Cut off, the leader logs a write that is never acknowledged. Its last sectors then miss the disk.
	c.split(cut, torn)
	torn.want(http.StatusGatewayTimeout, "POST /v1/changes?timeout=500ms", arrows("torn", 1000, "s1"))
	segment := torn.files("wal/*.wal")[0]
	eventually(t, func() error {
		if data, err := os.ReadFile(segment); !bytes.Contains(data, []byte("torn999")) {
			return fmt.Errorf("the write is not in the log: %w", err)
		}
		return nil
	})
	torn.kill()
	edit(t, segment, func(data []byte) { clear(data[bytes.Index(data, []byte("torn500"))/sectorBytes*sectorBytes:]) })

	others.leader()
	c.heal()
	torn.start()
	torn.awaitLog("trimmed an unfinished write")
	if list := c.converged(); len(list.Partitions) != 1 || list.Partitions[0].Owner != "s4" {
		t.Errorf("the map is %+v, want only p7 at s4", list)
	}
}

func TestDamageIsNeverServedAndNeverSpreads(t *testing.T) {
	t.Parallel()
	flipBits := func(pattern string, at func(data []byte) int) func(*node) {
		return func(n *node) {
			for _, path := range n.files(pattern) {
				edit(n.t, path, func(data []byte) { data[at(data)] ^= 0x10 })
			}
		}
	}
	remove := func(pattern string) func(*node) {
		return func(n *node) {
			for _, path := range n.files(pattern) {
				must(n.t, os.RemoveAll(path))
			}
		}
	}
	c := startCluster(t, 3, direct, "--snapshot-every", "3")
	for i := range 10 {
		c[0].want(http.StatusOK, "POST /v1/changes"+patient, arrows(fmt.Sprintf("batch%d-", i), 300, "s4"))
	}
	want := c.converged()
	victim, healthy := c[2], c[:2]
	victim.terminate()
	sound := victim.dataDir

	for name, damage := range map[string]func(*node){
		"a bit in the log":         flipBits("wal/*.wal", func(data []byte) int { return bytes.Index(data, []byte("batch5-100")) }),
		"a bit in each table":      flipBits("state/*.sst", func(data []byte) int { return len(data) / 3 }),
		"the end of each table":    flipBits("state/*.sst", func(data []byte) int { return len(data) - 1 }),
		"a bit in the manifest":    flipBits("state/MANIFEST-*", func([]byte) int { return 20 }),
		"no log segment":           remove("wal/*.wal"),
		"no log directory":         remove("wal"),
		"no tables":                remove("state/*.sst"),
		"no manifest":              remove("state/MANIFEST-*"),
		"no pointer to a manifest": remove("state/marker.manifest.*"),
		"no state directory":       remove("state"),
		"no identity":              remove("identity.json"),
		"no record of other nodes": remove("peers.json"),
		"a bit in the identity":    flipBits("identity.json", func([]byte) int { return 0 }),
	} {
		t.Log("damage:", name)
		victim.dataDir = filepath.Join(t.TempDir(), "copy")
		must(t, os.CopyFS(victim.dataDir, os.DirFS(sound)))
		damage(victim)
		victim.launch()
		// Some damage shows only when it is read.
		eventually(t, func() error {
			for _, route := range []string{"partitions?", "partitions?owner=s4&", "history?limit=10000&"} {
				if got, err := decode[api.List](victim.send("GET /v1/"+route+"consistency=stale", "")); err == nil &&
					got.Partitions != nil && !reflect.DeepEqual(got, want) {
					t.Fatalf("with %s, %s gave %d partitions at revision %d", name, route, len(got.Partitions), got.Revision)
				}
			}
			if !victim.exited() {
				return fmt.Errorf("with %s, the node runs on", name)
			}
			return nil
		})
		victim.wantLastWords(1, victim.dataDir, "partmap member remove C", "--join", "partmap restore")
	}
	if got := healthy.converged(); !reflect.DeepEqual(got, want) {
		t.Errorf("the other nodes now have %d partitions at revision %d", len(got.Partitions), got.Revision)
	}
}

func TestAWipedNodeIsRefused(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, direct)
	c[0].set("p7", "s4")
	wiped, others := c[2], c[:2]
	for _, n := range others {
		eventually(t, func() error {
			if view := fetch[api.Cluster](n.endpoint, "GET /v1/cluster", ""); !view.Members[2].Reachable {
				return fmt.Errorf("%s has not met %s", n.name, wiped.name)
			}
			return nil
		})
	}
	c.kill() // so the others must have it on disk
	must(t, os.RemoveAll(wiped.dataDir))

	// With its vote, one other node would have a majority.
	others[0].start()
	for range 2 {
		wiped.launch()
		wiped.wantLastWords(1, "empty or different data directory", "partmap member remove C", "--join")
	}
	others[0].want(http.StatusServiceUnavailable, "PUT /v1/partitions/p7?timeout=100ms", "s9")
	others[1].start()
	others.leader().wantOwner("p7", "s4")
}
