package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/partmap/partmap/api"
)

// snapshotInstalled is what a node logs when it catches up from a snapshot.
const snapshotInstalled = "installed a snapshot"

// leaveBehind is called once a node is away from these. After further writes,
// awaitCut waits until only a snapshot can bring that node up to date.
func (c cluster) leaveBehind() (awaitCut func()) {
	held := c.leader().status().Commit + 1 // one write may be under way
	return func() {
		for _, n := range c {
			eventually(n.t, func() error {
				var cut float64
				_, value, _ := strings.Cut(n.want(http.StatusOK, "GET /metrics", "").body, "\npartmap_log_cut_index ")
				if _, err := fmt.Sscan(value, &cut); err != nil || cut > float64(held) {
					return err
				}
				return fmt.Errorf("the log of %s is cut at %v, not past %d", n, cut, held)
			})
		}
	}
}

func TestTheLastWriteWinsOnEveryNode(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 5, direct)
	for _, owners := range [][]string{{"s4", "s9"}, {"s9", "s4"}} {
		c[0].want(http.StatusOK, "POST /v1/changes"+patient, "p7 → "+owners[0])
		c[4].want(http.StatusOK, "POST /v1/changes"+patient, "p7 → "+owners[1])
		for _, n := range c {
			n.wantOwner("p7", owners[1])
		}
	}
	if list := c.converged(); list.Revision != 3 { // the third write changed nothing
		t.Errorf("three changes led to revision %d", list.Revision)
	}
}

func TestAPausedAndAKilledNodeCatchUp(t *testing.T) {
	t.Parallel()
	for source, snapshotEvery := range map[string]string{"log": "1000000", "snapshot": "20"} {
		t.Run("from the "+source, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, 5, direct, "--snapshot-every", snapshotEvery)
			paused, killed := c[3], c[4]
			paused.pause()
			killed.kill()
			awaitCut := c[:3].leaveBehind()
			writes := startLoad("p", c[:3])
			writes.await(500)
			if source == "snapshot" {
				awaitCut()
			}
			writes.wantNoFailure()

			paused.resume()
			killed.start()
			writes.wantKeptIn(c.converged())
			if source == "snapshot" {
				killed.awaitLog(snapshotInstalled)
			} else if strings.Contains(paused.log()+killed.log(), snapshotInstalled) {
				t.Error("a snapshot was sent though the log was whole")
			}
		})
	}
}

func TestTheMinoritySideAnswersNothingAndItsWriteVanishes(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 5, proxied, "--election-timeout", "2s")
	old, followers := c.roles()
	old.set("p7", "s4")
	minority, majority := cluster{old, followers[0]}, followers[1:]
	c.split(cut, minority...)

	// 504, not 503: the old leader had not noticed yet, and put the write in its log.
	old.want(http.StatusGatewayTimeout, "PUT /v1/partitions/doomed?timeout=500ms", "s1")
	old.want(http.StatusServiceUnavailable, "GET /v1/partitions/p7?timeout=200ms", "")
	majority.leader().set("p7", "s9")
	for _, n := range minority {
		n.want(http.StatusServiceUnavailable, "GET /v1/partitions/p7?timeout=200ms", "")
		n.want(http.StatusNotFound, "GET /v1/partitions/doomed?consistency=stale", "")
	}

	c.heal()
	if list := c.converged(); len(list.Partitions) != 1 || list.Partitions[0].Owner != "s9" {
		t.Errorf("after healing the map is %+v, want only p7 at s9", list)
	}
}

func TestWithoutAMajorityOnlyStaleReadsAnswer(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 5, direct)
	leader, followers := c.roles()
	leader.set("p7", "s4")
	c.converged()
	followers[1:].kill()
	for _, n := range []*node{leader, followers[0]} {
		if a := n.send("PUT /v1/partitions/p7?timeout=300ms", "s9"); a.code() != api.NoQuorum && a.code() != api.OutcomeUnknown {
			t.Errorf("a write at %s got %v, want 503 or 504", n.name, a)
		}
		n.want(http.StatusServiceUnavailable, "GET /v1/partitions/p7?timeout=200ms", "")
		if got := fetch[api.Record](n.endpoint, "GET /v1/partitions/p7?consistency=stale", ""); got.Owner != "s4" {
			t.Errorf("a stale read at %s gave %+v", n.name, got)
		}
	}
	eventually(t, func() error {
		if view := fetch[api.Cluster](leader.endpoint, "GET /v1/cluster", ""); view.Leader != "" || len(view.Members) != 5 {
			return fmt.Errorf("without a majority, the cluster is shown as %+v", view)
		}
		return nil
	})
}

func TestAResumedLeaderNeverAnswersWithTheOldOwner(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, proxied)
	old, others := c.roles()
	old.set("p7", "s4")
	repeatedly(t, 4, func(int) { old.send("GET /v1/partitions/p7", "") })
	old.wantOwner("p7", "s4")

	// Confirmations of its leadership are now held up on their way to it.
	for _, n := range others {
		old.proxy.set(n.name, stalled)
	}
	old.want(http.StatusServiceUnavailable, "GET /v1/partitions/p7?timeout=100ms", "")
	old.pause()
	others.leader().set("p7", "s9")

	const reads = 8
	answers := make(chan answer, reads)
	for range reads {
		go func() { answers <- old.send("GET /v1/partitions/p7", "", "Accept: text/plain") }()
	}
	c.heal()
	old.resume()
	for range reads {
		if a := <-answers; strings.TrimSpace(a.body) != "s9" && a.code() != api.NoQuorum {
			t.Errorf("a read that began after the move got %v", a)
		}
	}
	old.wantOwner("p7", "s9")
}

func TestARestartedLeaderNeverForgetsAPartition(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint(size, " nodes"), func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, size, direct)
			for round := range 3 {
				leader, partition := c.leader(), fmt.Sprint("p", round)
				leader.set(partition, "s4")
				stop := repeatedly(t, size, func(i int) {
					a := c[i].send("GET /v1/partitions/"+partition, "", "Accept: text/plain")
					if a.err == nil && strings.TrimSpace(a.body) != "s4" && a.code() != api.NoQuorum {
						t.Errorf("%s answered %v", c[i].name, a)
					}
				})
				leader.kill()
				leader.start()
				leader.wantOwner(partition, "s4")
				stop()
			}
		})
	}
}

func TestAWriteWhoseReplyWasLostAppliesOnce(t *testing.T) {
	t.Parallel()
	const move, key = "PUT /v1/partitions/p7?if_owner=s4&timeout=", "Idempotency-Key: move-1"
	c := startCluster(t, 3, proxied, "--election-timeout", "2s")
	leader, followers := c.roles()
	leader.set("p7", "s4")

	// The write reaches the leader and commits, but its node never hears of that.
	deaf := followers[0]
	deaf.proxy.set(leader.name, stalled)
	deaf.want(http.StatusGatewayTimeout, move+"500ms", "s5", key)
	var first api.Record
	eventually(t, func() error {
		if first = fetch[api.Record](leader.endpoint, "GET /v1/partitions/p7"+patient, ""); first.Owner != "s5" {
			return fmt.Errorf("the write has not committed: %+v", first)
		}
		return nil
	})
	back := leader.set("p7", "s4") // the condition holds again

	c.heal()
	leader.kill()
	leader.start()
	for _, n := range c {
		if again, err := decode[api.Record](n.send(move+"60s", "s5", key)); err != nil || again.Revision != first.Revision {
			t.Errorf("a retry at %s gave %+v, %v; want the first result, %+v", n.name, again, err, first)
		}
	}
	if list := c.converged(); list.Revision != back.Revision || list.Partitions[0].Owner != "s4" {
		t.Errorf("the retries changed the map to %+v", list)
	}
}
