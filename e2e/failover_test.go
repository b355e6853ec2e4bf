package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
)

func TestWritesAtOtherNodesOutliveTheLeader(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*node){"kill": (*node).kill, "SIGTERM": func(n *node) { n.terminate() }} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, 3, direct)
			for round := range sized(4, 1) {
				leader, others := c.roles()
				writes := startLoad(fmt.Sprintf("r%d-", round), others)
				writes.await(100)
				end(leader)
				writes.await(100)
				writes.wantNoFailure()
				leader.start()
				writes.wantKeptIn(c.converged())
			}
		})
	}
}

func TestFailoverDoesNotWaitForTheElectionTimeout(t *testing.T) {
	t.Parallel()
	electionTimeout := sized(5*time.Second, 3*time.Second)
	c := startCluster(t, 3, direct, "--election-timeout", electionTimeout.String())
	beforeAnyTimer := fmt.Sprint("PUT /v1/partitions/p7?timeout=", electionTimeout*8/10)

	leader, others := c.roles()
	leader.kill()
	others[0].want(http.StatusCreated, beforeAnyTimer, "s4")
	leader.start()

	leader, others = c.roles()
	leader.terminate()
	others[0].want(http.StatusOK, beforeAnyTimer, "s9")
	if successor := others.leader().status(); !strings.Contains(leader.log(), fmt.Sprintf("leader=%s term=%d", successor.Name, successor.Term)) {
		t.Errorf("%s stopped before %s had taken over", leader.name, successor.Name)
	}
}

func TestARollingRestartFailsNoRequestAtTheNodesThatAreUp(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, direct)
	c[0].set("p7", "s4")
	for _, n := range c {
		up := c.without(n)
		writes := startLoad(n.name, up)
		stopReads := repeatedly(t, len(up), func(i int) {
			if a := up[i].send("GET /v1/partitions/p7?timeout=20s", ""); !a.ok() {
				t.Errorf("a read at %s, while %s restarted: %v", up[i].name, n.name, a)
			}
		})
		// Requests at the node that stops may be refused, but never left in doubt.
		leaving := startLoad("leaving-"+n.name, cluster{n})
		leaving.await(20)
		n.terminate()
		leaving.stop()
		writes.await(50)
		n.start()
		n.wantOwner("p7", "s4")
		stopReads()
		writes.wantNoFailure()

		list := c.converged()
		writes.wantKeptIn(list)
		leaving.wantKeptIn(list)
		for _, a := range leaving.failures {
			if a.err == nil && a.code() != api.ShuttingDown {
				t.Errorf("a write at %s, which was stopping: %v", n.name, a)
			}
		}
	}
}

func TestAFollowerWithBrokenLinksNeverUnseatsTheLeader(t *testing.T) {
	t.Parallel()
	const electionTimeout = 2 * time.Second
	for name, breakLinks := range map[string]func(c cluster, leader, follower *node){
		"isolated": func(c cluster, _, follower *node) { c.split(stalled, follower) },
		"cut off from the leader alone": func(_ cluster, leader, follower *node) {
			cluster{leader, follower}.split(cut, follower)
		},
		"refused by the leader's port, as if the leader had died": func(_ cluster, leader, follower *node) {
			leader.proxy.refuse()
			cluster{leader, follower}.split(cut, follower)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, 3, proxied, "--election-timeout", electionTimeout.String())
			leader, followers := c.roles()
			before := leader.status()
			breakLinks(c, leader, followers[0])
			for i := range sized(16, 8) {
				followers[1].set("p7", fmt.Sprint("s", i))
				time.Sleep(electionTimeout / 4) // lets the follower's timer fire, time after time
			}
			if view := followers[0].status(); view.Leader != "" {
				t.Fatalf("the follower never missed its leader: %+v", view)
			}
			leader.proxy.listen()
			c.heal()
			c.converged()
			if after := c.leader().status(); after.Name != before.Name || after.Term != before.Term {
				t.Errorf("%s led in term %d, and now %s leads in term %d", before.Name, before.Term, after.Name, after.Term)
			}
		})
	}
}

func TestALargeBatchOnSlowLinksNeverUnseatsTheLeader(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, proxied, "--election-timeout", "2s")
	leader := c.leader()
	before := leader.status()
	c.split(slow, leader)
	leader.want(200, "POST /v1/changes?timeout=25s", arrows(strings.Repeat("p", 100), 50_000, "s4"))
	if after := leader.status(); after.Role != api.Leader || after.Term != before.Term {
		t.Errorf("%s led in term %d, and is now a %s in term %d", before.Name, before.Term, after.Role, after.Term)
	}
}
