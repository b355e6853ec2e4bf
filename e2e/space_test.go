package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/partmap/partmap/api"
)

// smallDisk is a file system of its own, which a test may fill.
type smallDisk struct {
	t    *testing.T
	root string
}

// newSmallDisk mounts a tmpfs in a private namespace, which needs no root and
// vanishes with the process that holds it.
func newSmallDisk(t *testing.T) smallDisk {
	dir := t.TempDir()
	holder := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=64m tmpfs "$0" && echo && read _`, dir)
	var complaint strings.Builder
	holder.Stderr = &complaint
	hold, err := holder.StdinPipe()
	must(t, err)
	mounted, err := holder.StdoutPipe()
	must(t, err)
	if err := holder.Start(); err != nil {
		t.Skipf("no small file system can be mounted: %v", err)
	}
	release := func() {
		hold.Close()
		_ = holder.Wait() // read fails at the end of its input
	}
	if _, err := bufio.NewReader(mounted).ReadByte(); err != nil {
		release()
		t.Skipf("no small file system can be mounted: %s", complaint.String())
	}
	t.Cleanup(release)
	return smallDisk{t, fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, dir)}
}

// fill takes all space but spareBytes.
func (d smallDisk) fill(spareBytes int64) {
	d.t.Helper()
	ballast, err := os.Create(filepath.Join(d.root, "ballast"))
	must(d.t, err)
	defer ballast.Close()
	var size int64
	for block := make([]byte, 1<<20); err == nil; {
		var n int
		n, err = ballast.Write(block)
		size += int64(n)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatal(err)
	}
	must(d.t, ballast.Truncate(size-spareBytes))
}

func (d smallDisk) free() { must(d.t, os.Remove(filepath.Join(d.root, "ballast"))) }

func TestLowSpaceRefusesWritesWhileReadsGoOn(t *testing.T) {
	t.Parallel()
	disk := newSmallDisk(t)
	n := newCluster(t, 1, direct)[0]
	n.dataDir = disk.root
	n.start()
	n.set("p7", "s4")
	awaitWrite := func(want api.Code) {
		eventually(t, func() error {
			if a := n.send("PUT /v1/partitions/p8", "s1"); a.err != nil || a.code() != want {
				return fmt.Errorf("a write got %v, want %q", a, string(want))
			}
			return nil
		})
	}

	n.pause() // the disk is full for a moment
	disk.fill(10 << 20)
	n.resume()
	awaitWrite(api.NoSpace)
	n.want(http.StatusInsufficientStorage, "PUT /v1/partitions/p7", "s9")
	n.wantOwner("p7", "s4")
	disk.free()
	awaitWrite("")
}

func TestAFullDiskStopsANodeWhichLaterRecovers(t *testing.T) {
	t.Parallel()
	for during, snapshotEvery := range map[string]string{"appends": "1000000", "flushes": "5"} {
		t.Run("during "+during, func(t *testing.T) {
			t.Parallel()
			disk := newSmallDisk(t)
			c := newCluster(t, 3, direct, "--snapshot-every", snapshotEvery)
			healthy, victim := c[:2], c[2]
			victim.dataDir = disk.root
			healthy.start()
			healthy.leader()
			victim.start()
			c.leader()

			// With the third node down, nothing is acknowledged that the victim has not saved.
			leader, rest := healthy.roles()
			rest.kill()
			disk.fill(0)
			acknowledged := 0
			for i := 0; !victim.exited(); i++ {
				if i > 1000 {
					t.Fatal("the node runs on with a full disk")
				}
				if leader.send("POST /v1/changes?timeout=1s", batchOfSize(256<<10, fmt.Sprint("s", i))).ok() {
					acknowledged++
				}
			}
			victim.wantLastWords(1, "no space left on device", "free some space")

			leader.kill()
			disk.free()
			survivors := append(rest, victim)
			survivors.start()
			if revision := survivors.leader().list().Revision; int(revision) < acknowledged {
				t.Errorf("%d writes were acknowledged, but the revision is %d", acknowledged, revision)
			}
			leader.start()
			c.converged()
		})
	}
}

func TestAFullDiskDuringASnapshotIsNamedAndSurvived(t *testing.T) {
	t.Parallel()
	disk := newSmallDisk(t)
	c := newCluster(t, 3, proxied, "--snapshot-every", "5")
	victim := c[2]
	victim.dataDir = disk.root
	c.start()
	c.converged()
	c.split(cut, victim)
	awaitCut := c[:2].leaveBehind()
	for i := range 40 {
		c[0].set("p7", fmt.Sprint("s", i))
	}
	awaitCut()
	disk.fill(0)
	c.heal()
	victim.awaitLog("no space left on device")

	victim.kill()
	disk.free()
	victim.start()
	victim.awaitLog(snapshotInstalled)
	c.converged()
}
