package e2e

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
)

func TestAcknowledgedWritesSurviveKillingEveryNode(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 5, direct, "--snapshot-every", "200")
	var loads []*load
	for round := range sized(2, 1) {
		writes := startLoad(fmt.Sprintf("r%d-", round), c)
		writes.await(500)
		c.kill()
		writes.stop()
		c.start()
		loads = append(loads, writes)
	}
	list := c.converged()
	for _, writes := range loads {
		writes.wantKeptIn(list)
	}
}

func TestNoBatchIsSkippedOrRepeatedThroughKills(t *testing.T) {
	t.Parallel()
	const batchSize = 200
	c := startCluster(t, 3, direct, "--snapshot-every", "25")

	// Each batch changes something every time it is applied, so revisions count
	// applications; and it leaves a marker, so markers count batches.
	var mu sync.Mutex
	var sent int
	var acknowledged []string
	progress := func() int { mu.Lock(); defer mu.Unlock(); return len(acknowledged) }
	stop := repeatedly(t, len(c), func(i int) {
		mu.Lock()
		sent++
		marker := fmt.Sprint("batch", sent)
		mu.Unlock()
		if !c[i].send("POST /v1/changes", arrows("p", batchSize, marker)+marker+" -> s1").ok() {
			time.Sleep(pollInterval)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		acknowledged = append(acknowledged, marker)
	})
	for round := range sized(9, 3) {
		goal := progress() + 20
		eventually(t, func() error {
			if progress() < goal {
				return fmt.Errorf("no progress in round %d", round)
			}
			return nil
		})
		c[round%len(c)].kill()
		c[round%len(c)].start()
	}
	stop()

	list := c.converged()
	owners := map[string]string{}
	for _, record := range list.Partitions {
		owners[record.Partition] = record.Owner
	}
	if batches := len(owners) - batchSize; list.Revision != api.Revision(batches) {
		t.Errorf("%d batches led to revision %d", batches, list.Revision)
	}
	for _, marker := range acknowledged {
		if owners[marker] == "" {
			t.Errorf("%s was acknowledged and is lost", marker)
		}
	}
}

func TestAKillDuringTheFirstStartIsHarmless(t *testing.T) {
	t.Parallel()
	for range sized(10, 3) {
		n := newCluster(t, 1, direct)[0]
		n.launch()
		for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(100 * time.Microsecond) {
			if _, err := os.Stat(n.dataDir); err == nil {
				break
			}
		}
		time.Sleep(rand.N(20 * time.Millisecond)) // chooses the moment
		n.kill()
		n.start()
		n.set("p7", "s4")
		n.kill()
	}
}

func TestManyWritesLeaveTheLogAndMemoryBounded(t *testing.T) {
	// Not parallel: it takes all the processors there are.
	if testing.Short() {
		t.Skip("fewer writes could not reach the bounds")
	}
	const writes, writers, maxLogBytes, maxResidentBytes = 200_000, 256, 48 << 20, 256 << 20
	c := startCluster(t, 5, direct, "--snapshot-every", "1000", "--history-limit", "1000")
	leader := c.leader()

	// The padding makes an uncut log twice the bound.
	padding := strings.Repeat("x", 2*maxLogBytes/writes)
	var running sync.WaitGroup
	for writer := range writers {
		running.Go(func() {
			for i := writer; i < writes && !t.Failed(); i += writers {
				body := fmt.Sprintf(`{"owner":"s%d","meta":{"padding":"%s"}}`, i, padding)
				if a := leader.send(fmt.Sprint("PUT /v1/partitions/p", writer, patient), body); !a.ok() {
					t.Errorf("write %d: %v", i, a)
				}
			}
		})
	}
	running.Wait()
	if list := c.converged(); list.Revision != writes {
		t.Errorf("%d writes led to revision %d", writes, list.Revision)
	}
	for _, n := range c {
		logBytes, residentBytes := treeBytes(t, filepath.Join(n.dataDir, "wal")), n.residentBytes()
		t.Logf("%s: log %d MiB, memory %d MiB", n.name, logBytes>>20, residentBytes>>20)
		if logBytes > maxLogBytes || residentBytes > maxResidentBytes {
			t.Errorf("%s is past %d MiB of log or %d MiB of memory", n.name, maxLogBytes>>20, maxResidentBytes>>20)
		}
	}
}

func treeBytes(t *testing.T, root string) (total int64) {
	must(t, filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err == nil { // a file may be purged meanwhile
			total += info.Size()
		}
		return nil
	}))
	return total
}

// residentBytes is 0 outside Linux.
func (n *node) residentBytes() int {
	if runtime.GOOS != "linux" {
		return 0
	}
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", n.cmd.Process.Pid))
	must(n.t, err)
	var virtualPages, residentPages int
	_, err = fmt.Sscan(string(statm), &virtualPages, &residentPages)
	must(n.t, err)
	return residentPages * os.Getpagesize()
}
