package e2e

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/partmap/partmap/internal/level"
)

// release is the path of a released binary.
type release string

// TestUpgradeFromTheFirstRelease holds all that needs the released binary, which it builds once.
func TestUpgradeFromTheFirstRelease(t *testing.T) {
	t.Parallel()
	old := buildRelease(t, level.First)
	for name, test := range map[string]func(*testing.T){
		"nodes are replaced under load":            old.testRollingUpgrade,
		"an old or absent member stops it":         old.testLaggards,
		"an old learner stops it":                  old.testOldLearner,
		"a new node joins and goes back":           old.testNewJoiner,
		"the old binary is shut out afterwards":    old.testShutOut,
		"a retry across it applies once":           old.testRetry,
		"backups pass between the versions":        old.testBackups,
		"old and new founders stay at level 1":     old.testMixedFounders,
		"an old founder that is late is kept out":  old.testLateFounder,
		"the doctor says what it can":              old.testDoctor,
		"the old command line works at level 2":    old.testCommandLine,
		"the old client is never wrong about keys": old.testKeys,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

// buildRelease builds the release of a level from git's history, and writes nothing to the repository.
func buildRelease(t *testing.T, of level.Level) release {
	commit := releasedCommit(t, of)
	if out, err := exec.Command("git", "cat-file", "-e", commit+"^{commit}").CombinedOutput(); err != nil {
		t.Skipf("this test builds the release %s from git's history, and this copy of the source has none; run it in a full clone (%v: %s)", commit, err, bytes.TrimSpace(out))
	}
	dir := t.TempDir()
	zipped, source, binary := filepath.Join(dir, "source.zip"), filepath.Join(dir, "source"), filepath.Join(dir, "partmap-released")
	run(t, "git", "-C", "..", "archive", "--output", zipped, commit)
	archive, err := zip.OpenReader(zipped)
	must(t, err)
	defer archive.Close()
	must(t, os.CopyFS(source, archive))
	if out, err := exec.Command("go", "build", "-C", source, "-buildvcs=false", "-o", binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("build the release %s: %v\n%s", commit, err, out)
	}
	return release(binary)
}

func releasedCommit(t *testing.T, of level.Level) string {
	releases, err := os.Open("testdata/releases")
	must(t, err)
	defer releases.Close()
	for {
		var released level.Level
		var commit string
		if _, err := fmt.Fscanln(releases, &released, &commit); err != nil {
			t.Fatalf("find level %d in %s: %v", of, releases.Name(), err)
		}
		if released == of {
			return commit
		}
	}
}

// on makes the nodes run the release from their next start.
func (old release) on(nodes ...*node) cluster {
	for _, n := range nodes {
		n.program = string(old)
	}
	return nodes
}

// startCluster returns once all nodes run the release, and follow one leader.
func (old release) startCluster(t *testing.T, size int, flags ...string) cluster {
	t.Helper()
	c := old.on(newCluster(t, size, direct, flags...)...)
	c.start()
	c.leader()
	return c
}

// restartAs stops the node cleanly, and starts another binary on its directory.
func (n *node) restartAs(program string) {
	n.t.Helper()
	n.terminate()
	n.program = program
	n.start()
}
