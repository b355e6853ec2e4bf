package client_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
)

// stream sends text, and then takes a last step.
func stream(last func(*exchange), text ...string) func(*exchange) {
	return func(x *exchange) {
		fmt.Fprint(x.w, strings.Join(text, ""))
		x.w.(http.Flusher).Flush()
		last(x)
	}
}

func page(revision, number int, last bool, partition string) string {
	id := ""
	if last {
		id = fmt.Sprintf("id: c-%d\n", revision)
	}
	return fmt.Sprintf("event: snapshot\n%sdata: {\"revision\":%d,\"page\":%d,\"last\":%v,\"partitions\":[{\"partition\":%q,\"owner\":\"s1\"}]}\n\n",
		id, revision, number, last, partition)
}

func change(revision int) string {
	return fmt.Sprintf("event: change\r\nid: c-%d\r\ndata: {\"revision\":%[1]d,\r\ndata: \"news\":1}\r\n\r\n", revision)
}

func TestAWatchResumesThroughBreaksAndSilence(t *testing.T) {
	t.Parallel()
	const deleted = "event: end\ndata: {\"code\":\"map_not_found\"}\n\n"
	steps := []func(*exchange){
		stream(hangUp, page(3, 1, false, "lost")),
		stream(freeze, page(4, 1, false, "p1"), page(4, 2, true, "p2"), ": a comment\n\nevent: novelty\ndata: ?\n\n", change(5)),
		stream(hangUp, change(6), strings.TrimSuffix(change(7), "\r\n")),
		stream(freeze, change(7), "event: progress\nid: c-9\ndata: {\"revision\":9}\n\n", "event: end\ndata: {\"code\":\"no_quorum\"}\n\n"),
		stream(freeze, deleted),
	}
	var nodes []*fake
	var endpoints []string
	for _, step := range steps {
		nodes = append(nodes, newFake(t, step))
		endpoints = append(endpoints, nodes[len(nodes)-1].URL)
	}
	var got []string
	for event, err := range connect(t, client.Config{NodeTimeout: time.Second}, endpoints...).Watch(t.Context(), client.WatchOptions{}) {
		switch {
		case err != nil:
			wantError(t, err, client.ErrMapNotFound)
		case event.Snapshot != nil:
			for _, record := range event.Snapshot.Partitions {
				got = append(got, record.Partition)
			}
		default:
			got = append(got, fmt.Sprint(event.Revision, event.Change != nil))
		}
	}
	if want := []string{"p1", "p2", "5 true", "6 true", "7 true", "9 false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for i, want := range []string{"", "", "c-5", "c-6", "c-9"} {
		if since := nodes[i].requests()[0].r.URL.Query().Get("since"); since != want {
			t.Errorf("node %d was asked since %q, want %q", i, since, want)
		}
	}
}

func TestARouterNeverShowsPartOfASnapshot(t *testing.T) {
	t.Parallel()
	gate := make(chan struct{})
	node := newFake(t,
		stream(hangUp, page(3, 1, true, "old"), page(5, 1, false, "lost")),
		after(gate, stream(freeze, page(6, 1, false, "p1"), page(6, 2, true, "p2"))))
	changes := make(chan []string, 2)
	r, err := connect(t, patient, node.URL).Router(t.Context(), client.OnChange(func(_ *client.View, partitions []string) {
		changes <- slices.Sorted(slices.Values(partitions))
	}))
	must(t, err)
	eventually(t, "the break is reported", func() bool { return r.Err() != nil })
	if _, old := r.Lookup("old"); !old || r.View().Len() != 1 || r.Revision() != 3 {
		t.Errorf("while away, the router has %v", slices.Collect(r.View().All()))
	}
	close(gate)
	must(t, r.WaitFor(t.Context(), 6))
	if got := fmt.Sprint(<-changes, <-changes, r.View().Len(), r.Err()); got != "[old] [old p1 p2] 2 <nil>" {
		t.Errorf("got %s", got)
	}
	r.Close()
	wantError(t, r.WaitFor(t.Context(), 7), client.ErrClosed)
}

func TestAConfirmationThatWaitedBehindACallbackIsNotFresh(t *testing.T) {
	t.Parallel()
	const progress = "event: progress\nid: c-9\ndata: {\"revision\":9}\n\n"
	node := newFake(t, stream(freeze, page(3, 1, true, "p1"), progress))
	gate := make(chan struct{})
	r, err := connect(t, patient, node.URL).Router(t.Context(), client.OnChange(func(*client.View, []string) { <-gate }))
	must(t, err)
	arrived := time.Now() // with the snapshot, in one write
	eventually(t, "some time has passed", func() bool { return time.Since(arrived) > 20*time.Millisecond })
	close(gate)
	must(t, r.WaitFor(t.Context(), 9))
	if age := time.Since(arrived); r.SinceConfirmed() < age {
		t.Errorf("it arrived %v ago, and counts as %v old", age, r.SinceConfirmed())
	}
}

func TestWaitForFindsAMapThatWasMadeAgain(t *testing.T) {
	t.Parallel()
	deleted := stream(freeze, "event: end\ndata: {\"code\":\"map_not_found\"}\n\n")
	gate := make(chan struct{})
	node := newFake(t, stream(after(gate, deleted), page(3, 1, true, "old")), stream(freeze, page(6, 1, true, "new")))
	r, err := connect(t, patient, node.URL).Router(t.Context())
	must(t, err)
	close(gate)
	eventually(t, "the map is gone", func() bool { return r.Err() != nil || r.Revision() == 6 })
	must(t, r.WaitFor(t.Context(), 6))
}

func TestAListStreamsAndSaysWhenItBreaksOff(t *testing.T) {
	gate := make(chan struct{})
	node := newFake(t, stream(after(gate, func(*exchange) {}), `{"revision":4,"news":[{}],"partitions":[{"partition":"p1"},`))
	var records []api.Record
	var last error
	for record, err := range connect(t, patient, node.URL).List(t.Context(), client.Filter{}) {
		if last = err; err == nil {
			records = append(records, record)
			close(gate) // so the record came before the end
		}
	}
	if wantError(t, last, client.ErrUnavailable); len(records) != 1 {
		t.Errorf("got %v", records)
	}
}
