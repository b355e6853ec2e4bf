package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/partmap/partmap/api"
)

func TestABadStartEndsWithOneSentence(t *testing.T) {
	t.Parallel()
	running := startCluster(t, 1, direct)[0]
	stopped := startCluster(t, 1, direct)[0]
	stopped.terminate()
	foreign := t.TempDir()
	must(t, os.WriteFile(filepath.Join(foreign, "notes.txt"), nil, 0o600))

	for _, c := range []struct {
		status int
		want   string
		flags  []string
	}{
		{1, running.address + " is already in use", []string{"--listen", running.address}},
		{1, "is in use by another node", []string{"--data-dir", running.dataDir}},
		{1, "belongs to A", []string{"--data-dir", stopped.dataDir, "--name", "B"}},
		{1, "notes.txt", []string{"--data-dir", foreign}},
		{1, "is a file", []string{"--data-dir", filepath.Join(foreign, "notes.txt")}},
		{2, "named A, but --cluster lists only B", []string{"--cluster", "B=" + freeAddress(t)}},
		{2, "--insecure", []string{"--listen", "0.0.0.0:0"}},
	} {
		p := launch(t, append([]string{"serve", "--listen", "127.0.0.1:0", "--peer-listen", "127.0.0.1:0"}, c.flags...)...)
		p.wantLastWords(c.status, c.want)
		if log := p.log(); strings.Count(log, "\n") != 1 {
			t.Errorf("%v printed more than a line:\n%s", c.flags, log)
		}
		wantEmpty(t, p.cmd.Dir)
	}
	running.set("p7", "s4")
}

func wantEmpty(t *testing.T, dir string) {
	t.Helper()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		t.Errorf("left behind: %v, %v", entries, err)
	}
}

func TestASignalEndsANodeCleanly(t *testing.T) {
	t.Parallel()
	n := startCluster(t, 1, direct)[0]
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		n.set("p7", signal.String())
		n.signal(signal)
		n.wantExit(0)
		if log := n.log(); strings.Count(log, "level=INFO") != strings.Count(log, "\n") {
			t.Errorf("a healthy node complained:\n%s", log)
		}
		n.start()
		n.wantOwner("p7", signal.String())
	}
}

func TestANodeOfAnotherClusterDisturbsNobody(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, direct)
	stranger := c[2]
	stranger.flags[len(stranger.flags)-1] += ",D=" + freeAddress(t)
	c.start()
	c[:2].leader().set("p7", "s4")
	stranger.awaitLog("different clusters")
	stranger.want(http.StatusNotFound, "GET /v1/partitions/p7?consistency=stale", "")

	// Putting the flag right is not enough, and the node says so.
	stranger.terminate()
	stranger.flags[len(stranger.flags)-1] = c[0].flags[len(c[0].flags)-1]
	stranger.start()
	stranger.awaitLog("ignoring --cluster")
}

// startDev returns the curl lines that dev printed.
func startDev(t *testing.T, flags ...string) (*process, []string) {
	t.Helper()
	p := launch(t, append([]string{"dev", "--listen", "127.0.0.1:0"}, flags...)...)
	p.awaitLog("Ctrl-C")
	lines := regexp.MustCompile(`(?m)curl .*$`).FindAllString(p.log(), -1)
	if len(lines) != 3 {
		t.Fatalf("dev printed %d curl lines, want 3", len(lines))
	}
	return p, lines
}

func TestTheCurlLinesOfDevWorkWhenPasted(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("curl is not installed")
	}
	p, lines := startDev(t)
	for i, want := range []string{`"partition":"p7","owner":"s4"`, `"owner":"s9"`, `"owner":"s9"`} {
		curl := exec.CommandContext(t.Context(), "sh", "-c", lines[i])
		curl.Env = append(os.Environ(), "no_proxy=*")
		if out, err := curl.Output(); err != nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: got %s, %v; want %s", lines[i], out, err, want)
		}
	}
	p.signal(syscall.SIGINT)
	p.wantExit(0)
	wantEmpty(t, p.cmd.Dir)
}

func TestDevKeepsItsDataInADirectory(t *testing.T) {
	t.Parallel()
	firstNode := func(lines []string) endpoint { return newEndpoint(t, strings.Split(lines[0], "/")[2]) }
	dir := t.TempDir()
	p, lines := startDev(t, "--data-dir", dir, "--nodes", "5")
	moved := firstNode(lines).set("p7", "s1")
	p.terminate()

	_, lines = startDev(t, "--data-dir", dir)
	again := firstNode(lines)
	again.wantOwner("p7", "s1")
	if revision, view := again.list().Revision, fetch[api.Cluster](again, "GET /v1/cluster", ""); revision != moved.Revision || len(view.Members) != 5 {
		t.Errorf("after a restart the revision is %d, not %d, or the cluster is not whole: %+v", revision, moved.Revision, view)
	}
}
