package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
)

// mirror is a copy of the default map, made from watch events, that fails its
// test if a revision is skipped, repeated or out of order.
type mirror struct {
	t *testing.T

	mu        sync.Mutex
	cursor    string
	revision  api.Revision
	records   map[string]api.Record
	pages     map[string]api.Record // of a snapshot that is not yet whole
	snapshots int
	ended     api.Code // by the latest end event
}

// startMirror follows the map, at a node chosen anew for each stream, until the test ends.
func startMirror(among cluster, streamFor time.Duration) *mirror {
	m := &mirror{t: among[0].t}
	repeatedly(m.t, 1, func(int) {
		ctx, cancel := context.WithTimeout(m.t.Context(), streamFor)
		defer cancel()
		m.follow(ctx, among[rand.N(len(among))].endpoint)
		time.Sleep(pollInterval) // a dead port answers too fast
	})
	return m
}

// follow reads one stream to its end.
func (m *mirror) follow(ctx context.Context, e endpoint) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+e.address+"/v1/watch", nil) // it is well formed
	if m.cursor != "" {
		request.Header.Set("Last-Event-ID", m.cursor)
	}
	response, err := e.client.Do(request)
	if err != nil {
		return
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		if a := answerOf(response, nil); a.err == nil && a.status != http.StatusServiceUnavailable {
			m.t.Errorf("a watch got %v", a)
		}
		return
	}
	readEvents(response.Body, func(fields map[string]string) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if err := m.apply(fields["event"], []byte(fields["data"])); err != nil && !m.t.Failed() {
			m.t.Errorf("watch at %s, after revision %d: %v: %.300v", e.address, m.revision, err, fields)
		}
		if id, given := fields["id"]; given {
			m.cursor = id
		}
	})
}

// readEvents passes on whole events only.
func readEvents(stream io.Reader, handle func(fields map[string]string)) {
	lines, fields := bufio.NewReader(stream), map[string]string{}
	for line, err := lines.ReadString('\n'); err == nil; line, err = lines.ReadString('\n') {
		if line == "\n" {
			handle(fields)
			clear(fields)
		} else if name, value, found := strings.Cut(line, ":"); found {
			fields[name] = strings.TrimSpace(value)
		}
	}
}

func (m *mirror) apply(name string, data []byte) error {
	if name == "" {
		return nil
	}
	var event struct {
		api.SnapshotEvent
		Changes []api.PartitionChange
		Code    api.Code
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return err
	}
	switch name {
	case api.EventSnapshot:
		return m.applyPage(event.SnapshotEvent)
	case api.EventChange:
		return m.applyChanges(event.Revision, event.Changes)
	case api.EventProgress:
		if event.Revision != m.revision {
			return fmt.Errorf("progress is at revision %d", event.Revision)
		}
	case api.EventEnd:
		m.ended = event.Code
	}
	return nil
}

func (m *mirror) applyPage(page api.SnapshotEvent) error {
	if page.Revision < m.revision {
		return fmt.Errorf("a snapshot goes back to revision %d", page.Revision)
	}
	if page.Page == 1 {
		m.pages = map[string]api.Record{}
	}
	for _, record := range page.Partitions {
		m.pages[record.Partition] = record
	}
	if page.Last {
		m.records, m.revision = m.pages, page.Revision
		m.snapshots++
	}
	return nil
}

func (m *mirror) applyChanges(revision api.Revision, changes []api.PartitionChange) error {
	if revision != m.revision+1 || m.snapshots == 0 {
		return fmt.Errorf("revision %d came next", revision)
	}
	m.revision = revision
	for _, change := range changes {
		if had := m.records[change.Partition].Owner; had != string(change.PreviousOwner) {
			return fmt.Errorf("the previous owner was %q", had)
		}
		delete(m.records, change.Partition)
		if change.Record != nil {
			m.records[change.Partition] = *change.Record
		}
	}
	return nil
}

// await waits for a condition, which may read the mirror's fields.
func (m *mirror) await(what string, condition func() bool) {
	m.t.Helper()
	eventually(m.t, func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		if !condition() {
			return fmt.Errorf("the watch, at revision %d, has not seen %s", m.revision, what)
		}
		return nil
	})
}

// wantSameAs also checks how many snapshots it took to get there.
func (m *mirror) wantSameAs(list api.List, snapshots int) {
	m.t.Helper()
	m.await(fmt.Sprint("revision ", list.Revision), func() bool { return m.snapshots > 0 && m.revision >= list.Revision })
	want := map[string]api.Record{}
	for _, record := range list.Partitions {
		want[record.Partition] = record
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !reflect.DeepEqual(m.records, want) || m.snapshots != snapshots {
		m.t.Errorf("after %d snapshots the watch has %v; want %d and %v", m.snapshots, m.records, snapshots, want)
	}
}

func TestAWatchEndsWithoutAMajorityAndResumesAcrossASnapshot(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, proxied, "--snapshot-every", "10")
	leader, followers := c.roles()
	watched := followers[0]
	watch := startMirror(cluster{watched}, 2*patience)
	leader.set("p7", "s4")
	watch.wantSameAs(c.converged(), 1)

	c.split(stalled, watched)
	awaitCut := c.without(watched).leaveBehind()
	for i := range 60 {
		leader.set(fmt.Sprint("p", i%8), fmt.Sprint("s", i))
	}
	leader.want(http.StatusNoContent, "DELETE /v1/partitions/p7"+patient, "")
	watch.await("the end of its stream", func() bool { return watch.ended == api.NoQuorum })

	awaitCut()
	c.split(cut, watched) // drops what was held back
	c.heal()
	watched.awaitLog(snapshotInstalled)
	leader.set("p8", "s1")
	watch.wantSameAs(c.converged(), 1)

	watched.terminate()
	watch.await("the end of its stream", func() bool { return watch.ended == api.ShuttingDown })
}
