package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheClusterScriptRunsRealProcesses(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"bash", "ps"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skipf("%s is not installed", tool)
		}
	}
	first := freePorts(t, 0, 1, 10, 11, 20, 21)
	parent := t.TempDir()
	script := func(args ...string) (string, error) {
		cmd := exec.Command("../scripts/cluster.sh", args...)
		cmd.Env = append(environment(), "CLUSTER_BIN="+executable, "CLUSTER_DIR="+filepath.Join(parent, "my cluster"), fmt.Sprint("CLUSTER_PORT=", first))
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	run := func(args ...string) string {
		t.Helper()
		out, err := script(args...)
		if err != nil {
			t.Fatalf("cluster.sh %v: %v\n%s", args, err, out)
		}
		return out
	}
	t.Cleanup(func() {
		run("clean")
		wantEmpty(t, parent)
	})
	node := func(i int) endpoint { return newEndpoint(t, loopback(first+10*i)) }

	run("start", "3")
	node(0).set("p7", "s4")
	run("kill", "A")
	node(1).set("p7", "s9")
	if status := run("status"); strings.Count(status, "down") != 1 {
		t.Errorf("with A killed, the status is\n%s", status)
	}
	if out, err := script("kill", "E"); err == nil || !strings.Contains(out, "there is no node E") {
		t.Errorf("killing a node that does not exist: %v, %s", err, out)
	}
	run("stop")
	run("start")
	node(0).wantOwner("p7", "s9")
}
