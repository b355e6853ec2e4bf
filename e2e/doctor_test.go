package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/partmap/partmap/api"
)

// ofThisMachine is the findings that depend on where the tests run.
const ofThisMachine = "--ignore=slow_disk,disk_low"

// doctor returns what "partmap doctor" prints, and its exit status.
func (e endpoint) doctor(flags ...string) (string, int) {
	e.t.Helper()
	cmd := exec.CommandContext(e.t.Context(), executable, append(e.against("doctor", ofThisMachine), flags...)...)
	cmd.Env = environment()
	out, err := cmd.Output()
	if cmd.ProcessState == nil {
		e.t.Fatal(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// diagnoses returns an error unless the doctor finds just these codes, each with a remedy.
func (e endpoint) diagnoses(status int, codes string, flags ...string) (found api.Checkup, _ error) {
	out, got := e.doctor(append(flags, "--json")...)
	if err := json.Unmarshal([]byte(out), &found); err != nil {
		return found, fmt.Errorf("status %d, and %q: %w", got, out, err)
	}
	var listed []string
	for _, finding := range found.Findings {
		if listed = append(listed, string(finding.Code)); finding.Remedy == "" {
			return found, fmt.Errorf("no remedy for %+v", finding)
		}
	}
	if slices.Sort(listed); got != status || strings.Join(slices.Compact(listed), " ") != codes {
		return found, fmt.Errorf("want status %d and %q, got %d and %s", status, codes, got, out)
	}
	return found, nil
}

func (e endpoint) awaitDiagnosis(status int, codes string, flags ...string) (found api.Checkup) {
	e.t.Helper()
	eventually(e.t, func() (err error) {
		found, err = e.diagnoses(status, codes, flags...)
		return err
	})
	return found
}

// measures returns an error unless the default map's health has these figures at 1, and the rest at 0.
func (e endpoint) measures(raised ...string) error {
	scraped := e.send("GET /metrics", "").body
	for _, figure := range []string{"unowned", "dead_owner", "short_of_copies", "rules_broken", "dead_servers", "handoffs", "stuck_handoffs"} {
		want := 0
		if slices.Contains(raised, figure) {
			want = 1
		}
		if line := fmt.Sprintf("partmap_map_health{figure=%q,map=\"default\"} %d\n", figure, want); !strings.Contains(scraped, line) {
			return fmt.Errorf("the metrics lack %s", line)
		}
	}
	return nil
}

func TestEachWayThatAFleetBreaksShowsInTheMetricsAndTheDoctorUntilItClears(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, proxied)
	leader, followers := c.roles()
	n := followers[0]
	do := func(request, body string) answer {
		t.Helper()
		separator := "?"
		if strings.Contains(request, "?") {
			separator = "&"
		}
		a := leader.send(request+separator+patient[1:], body)
		if !a.ok() {
			t.Fatalf("%s: %v", request, a)
		}
		return a
	}
	shows := func(status int, codes string, figures ...string) {
		t.Helper()
		eventually(t, func() error { return n.measures(figures...) })
		n.awaitDiagnosis(status, codes)
	}
	lease := func(server string) string {
		granted, err := decode[api.Lease](do("POST /v1/servers/"+server+"/lease", `{"ttl":"10m"}`))
		must(t, err)
		return "/v1/leases/" + granted.ID
	}
	s1, s2 := lease("s1"), lease("s2")
	do("PUT /v1/partitions/p1", "s1")
	shows(1, "backup_overdue")
	n.backup()
	shows(0, "")

	do("PUT /v1/partitions/p1", `{"owner":null}`)
	shows(1, "unowned", "unowned")
	do("PUT /v1/partitions/p1", "s1")
	shows(0, "")

	do("DELETE "+s2, "")
	shows(1, "dead_servers", "dead_servers")
	lease("s2")
	shows(0, "")

	do("DELETE "+s1, "")
	shows(1, "dead_owner dead_servers", "dead_owner", "dead_servers")
	lease("s1")
	shows(0, "")

	do("PUT /v1/maps/default", `{"standbys":1}`)
	shows(1, "short_of_copies", "short_of_copies")
	do("PUT /v1/maps/default", `{"standbys":0}`)
	shows(0, "")

	do("PUT /v1/partitions/p1?force=true", `{"zones":["eu"]}`)
	shows(1, "rules_broken", "rules_broken")
	do("PUT /v1/partitions/p1", `{"zones":null}`)
	shows(0, "")

	do("POST /v1/partitions/p1/handoff", `{"to":"s2","timeout":"1h"}`)
	shows(0, "", "handoffs")
	do("DELETE /v1/partitions/p1/handoff", "")
	// It is stuck only in the second half of its time, which a busy machine may miss. Then it starts again.
	keepHandingOff := func() { leader.send("POST /v1/partitions/p1/handoff", `{"to":"s2","timeout":"2s"}`) }
	eventually(t, func() error { keepHandingOff(); return n.measures("handoffs", "stuck_handoffs") })
	eventually(t, func() error { keepHandingOff(); _, err := n.diagnoses(1, "handoffs"); return err })
	shows(0, "")
	if out, status := n.doctor("--quiet"); out != "" || status != 0 {
		t.Errorf("with all well, --quiet gave status %d and %q", status, out)
	}

	// A node that is cut off still answers for itself, but is not believed while another has a majority.
	c.split(cut, n)
	n.awaitDiagnosis(4, "member_unreachable no_majority", "--timeout=500ms")
	if found := n.awaitDiagnosis(1, "member_unreachable no_spare", "--timeout=4s", "--endpoints", leader.address); found.Node == n.name {
		t.Errorf("the cut-off node answered: %+v", found)
	}
}

func TestTheDoctorSeesEveryNodeAndATokenOnlyWhatItMay(t *testing.T) {
	t.Parallel()
	s, c := newSecrets(t), newCluster(t, 3, direct)
	as := func(name string, flags ...string) endpoint {
		token := partmap(t, append([]string{"token", "create", name, "--auth-file", s.authFile}, flags...)...)
		return c[0].with(access{s.caFile, saved(t, token), strings.TrimSpace(token)})
	}
	team, backup := as("team", "--maps", "orders"), as("backup", "--role", "backup")
	s.protect(c...)
	c.start()
	c.leader()
	c[0].command("map", "create", "carts", "--partitions", "1")
	c[0].command("map", "create", "orders")
	backup.backup()
	backup.want(403, "GET /v1/cluster/health", "")

	// The tests' certificate ends within a day.
	eventually(t, func() error {
		found, err := c[1].diagnoses(1, "certificate_ends unowned")
		if slices.ContainsFunc(found.Nodes, func(n api.CheckedNode) bool { return n.Vitals == nil || n.Vitals.Syncs == 0 || n.Vitals.FreeBytes == 0 }) || len(found.Findings) != 4 {
			return fmt.Errorf("not every node has told its vitals: %+v, %w", found, err)
		}
		return err
	})
	if out, _ := c[1].doctor("--quiet"); !strings.Contains(out, "\nCRITICAL unowned in map carts: 1 partition has no owner: p0\n  Remedy: ") || !strings.Contains(out, "\nLast backup: ") {
		t.Errorf("the doctor printed:\n%s", out)
	}
	if found := team.awaitDiagnosis(0, ""); found.Maps != 1 || len(found.Nodes) != 0 {
		t.Errorf("a token for one map got %+v", found)
	}
	if _, status := c[0].doctor("--ignore=unowend"); status != 2 {
		t.Errorf("a misspelt code gave status %d", status)
	}
	c.kill()
	c[0].awaitDiagnosis(4, "no_answer", "--timeout=200ms")
}

func (old release) testDoctor(t *testing.T) {
	n := old.startCluster(t, 1)[0]
	n.set("p7", "s4")
	if found := n.awaitDiagnosis(1, "no_spare old_version"); len(found.Nodes) != 1 {
		t.Errorf("got %+v", found)
	}
	n.restartAs(executable)
	if found := n.awaitDiagnosis(1, "no_spare upgrade_unfinished"); found.Maps != 1 || found.Nodes[0].Vitals == nil || len(found.Unchecked) != 1 {
		t.Errorf("at level 1, got %+v", found)
	}
}
