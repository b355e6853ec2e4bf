package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/partmap/partmap/api"
)

// startWithFileLimit starts a lone node that may open only so many files, and cuts its log often.
func startWithFileLimit(t *testing.T, files int) *node {
	n := newCluster(t, 1, direct, "--snapshot-every", "10")[0]
	n.program = filepath.Join(t.TempDir(), "limited")
	must(t, os.WriteFile(n.program, fmt.Appendf(nil, "#!/bin/sh\nulimit -n %d && exec '%s' \"$@\"\n", files, executable), 0o700))
	n.start()
	cluster{n}.leader()
	return n
}

func TestIdleConnectionsLeaveTheStoreItsFiles(t *testing.T) {
	const files = 256
	n := startWithFileLimit(t, files)
	addresses := []string{n.address, fetch[api.Cluster](n.endpoint, "GET /v1/cluster", "").Members[0].PeerAddress}
	n.pause() // so that it is still taking in the crowd when the first write comes
	for _, address := range addresses {
		for range files {
			conn, err := net.Dial("tcp", address)
			must(t, err)
			defer conn.Close()
		}
	}
	// The test's own connection is the longest idle, and the node may close it under a
	// request. A new one waits behind the crowd, and so is the last to be closed.
	n.client.CloseIdleConnections()
	n.resume()
	for i := range 100 {
		n.set("p7", fmt.Sprint("s", i))
	}
	n.client.CloseIdleConnections()
	n.set("p7", "newcomer")
	if log := n.log(); strings.Contains(log, "too many open files") {
		t.Error("the node ran out of files")
	}
	n.terminate()
}

func TestWatchersLeaveConnectionsForRenewals(t *testing.T) {
	const files = 256
	n := startWithFileLimit(t, files)
	lease := fetch[api.Lease](n.endpoint, "POST /v1/servers/s1/lease", `{"ttl":"1h"}`)
	status := http.StatusOK
	for i := 0; i < files && status == http.StatusOK; i++ {
		response, err := n.client.Get("http://" + n.address + "/v1/watch")
		must(t, err)
		defer response.Body.Close()
		status = response.StatusCode
	}
	if status != http.StatusTooManyRequests {
		t.Errorf("the last watch got %d, want 429", status)
	}
	n.client.CloseIdleConnections()
	if a := n.send("PUT /v1/leases/"+lease.ID, ""); !a.ok() {
		t.Errorf("a renewal got %v", a)
	}
}

func TestAHangUpLeavesANodeRunning(t *testing.T) {
	t.Parallel()
	n := startCluster(t, 1, direct)[0]
	n.signal(syscall.SIGHUP)
	n.set("p7", "s4")
	n.terminate()
}

// unitSetting returns the value of a line of the systemd unit.
func unitSetting(t *testing.T, key string) string {
	_, rest, found := strings.Cut(contentOf(t, "../deploy/partmap.service"), "\n"+key+"=")
	if !found {
		t.Fatalf("the unit does not set %s", key)
	}
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func TestACrashDoesNotLookLikeAWrongSetting(t *testing.T) {
	t.Parallel()
	n := newCluster(t, 1, direct)[0]
	// The harness would fail the test for the stack trace that is wanted here.
	cmd := exec.CommandContext(t.Context(), executable, append([]string{"serve", "--data-dir", n.dataDir}, n.flags...)...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = t.TempDir(), environment(), dieWithParent()
	must(t, cmd.Start())
	cluster{n}.leader()
	// Go's runtime ends after this signal as it does after a panic, or when memory runs out.
	must(t, cmd.Process.Signal(syscall.SIGSEGV))
	_ = cmd.Wait() // the outcome is in ProcessState
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); !status.Signaled() || status.Signal() != syscall.SIGABRT {
		t.Errorf("the node ended with %v, want SIGABRT, after which systemd restarts it", cmd.ProcessState)
	}
}

func TestTheUnitDoesNotRestartARemovedNode(t *testing.T) {
	name, value, _ := strings.Cut(unitSetting(t, "Environment"), "=")
	c := newCluster(t, 3, direct)
	c[2].program = filepath.Join(t.TempDir(), "as-unit")
	must(t, os.WriteFile(c[2].program, fmt.Appendf(nil, "#!/bin/sh\n%s=%s exec '%s' \"$@\"\n", name, value, executable), 0o700))
	c.start()
	c.leader()
	c[0].command("member", "remove", "C")
	c[2].wantLastWords(6, "C was removed")
	if final := unitSetting(t, "RestartPreventExitStatus"); final != "2 6" {
		t.Errorf("the unit restarts after all statuses but %q", final)
	}
}
