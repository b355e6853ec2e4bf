package client_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
)

// jam is a client whose requests of one kind are all under way, so that further calls gather.
type jam struct {
	*client.Client
	t     *testing.T
	node  *fake
	gate  chan struct{}
	calls sync.WaitGroup
}

// newJam starts calls that the node holds. Later requests get the steps.
func newJam(t *testing.T, call func(*client.Client, string) error, steps ...func(*exchange)) *jam {
	j := &jam{t: t, gate: make(chan struct{})}
	j.node = newFake(t, append(slices.Repeat([]func(*exchange){after(j.gate, succeed)}, client.MaxFlights), steps...)...)
	j.Client = connect(t, patient, j.node.URL)
	for i := range client.MaxFlights {
		j.calls.Go(func() { j.want(call(j.Client, fmt.Sprint("early", i)) == nil, "an early call failed") })
		eventually(t, "a lone call leaves at once", func() bool { return len(j.node.requests()) == i+1 })
	}
	return j
}

func newWriteJam(t *testing.T, steps ...func(*exchange)) *jam {
	return newJam(t, func(c *client.Client, partition string) error {
		_, err := c.Set(t.Context(), partition, "s1")
		return err
	}, steps...)
}

func (j *jam) want(holds bool, format string, args ...any) {
	if !holds {
		j.t.Errorf(format, args...)
	}
}

// set queues a write, and returns where its error will arrive.
func (j *jam) set(ctx context.Context, partition, owner string) <-chan error {
	result, queued := make(chan error, 1), j.Queued()
	j.calls.Go(func() {
		record, err := j.Set(ctx, partition, owner)
		j.want(err != nil || record.Partition == partition && record.Owner == owner, "%s -> %s got %+v", partition, owner, record)
		result <- err
	})
	j.await(queued + 1)
	return result
}

func (j *jam) await(queued int) {
	eventually(j.t, "the calls gather", func() bool { return j.Queued() == queued })
}

// finish lets all calls end, and returns the requests of those that gathered.
func (j *jam) finish() []*exchange {
	select {
	case <-j.gate:
	default:
		close(j.gate)
	}
	j.calls.Wait()
	return j.node.requests()[client.MaxFlights:]
}

func TestMoreRequestsAreUnderWayOnceOneWasSlow(t *testing.T) {
	held := make(chan struct{})
	j := newWriteJam(t, slices.Repeat([]func(*exchange){after(held, succeed)}, client.MaxFlights+1)...)
	defer j.finish()
	defer close(held)
	for range client.MaxFlights + 1 {
		j.set(t.Context(), "p1", "s1") // each needs a request of its own
	}
	time.Sleep(client.DistantTime)
	close(j.gate)
	eventually(t, "all leave before any is answered", func() bool { return len(j.node.requests()) == 2*client.MaxFlights+1 })
}

func wantRequests(t *testing.T, requests []*exchange, want ...string) {
	t.Helper()
	var got []string
	for _, x := range requests {
		got = append(got, strings.Join(x.names, " "))
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("the requests were %q, want %q", got, want)
	}
}

func TestReadsShareARequestButNeverOneThatHasLeft(t *testing.T) {
	get := func(c *client.Client, partition string) error {
		record, err := c.Get(t.Context(), partition)
		if err == nil && record.Owner != "of-"+partition {
			t.Errorf("%s got %+v", partition, record)
		}
		return err
	}
	j := newJam(t, get, succeed)
	for i, partition := range []string{"early0", "p2", "p3"} {
		j.calls.Go(func() { j.want(get(j.Client, partition) == nil, "%s failed", partition) })
		j.await(i + 1)
	}
	wantError(t, get(j.Client, `bad"name`), client.ErrInvalid)
	wantRequests(t, j.finish(), "early0 p2 p3")
}

func TestAPartitionAppearsOnceInASharedBatch(t *testing.T) {
	j := newWriteJam(t, succeed)
	results := []<-chan error{j.set(t.Context(), "p1", "s1"), j.set(t.Context(), "p1", "s2"), j.set(t.Context(), "p2", "s3")}
	_, err := j.Set(t.Context(), "p3", "bad name")
	wantError(t, err, client.ErrInvalid)
	requests := j.finish()
	wantRequests(t, requests, "p1 p2", "p1")
	j.want(!requests[0].batch.IsAtomic() && requests[0].key != requests[1].key, "shared batches must not be atomic, nor share a key")
	for _, result := range results {
		must(t, <-result)
	}
}

func TestOtherMapsAndReasonsTravelApart(t *testing.T) {
	j := newWriteJam(t, succeed)
	j.set(t.Context(), "p1", "s1")
	_, err := j.Map("orders").Set(t.Context(), "p2", "s1")
	must(t, err)
	_, err = j.Set(t.Context(), "p3", "s1", client.Reason(`a "why"`))
	must(t, err)
	var got []string
	for _, x := range j.finish() {
		got = append(got, fmt.Sprint(x.r.URL.Path, x.names, x.batch.Reason))
	}
	want := []string{"/v1/maps/orders/changes[p2]", `/v1/maps/default/changes[p3]a "why"`, "/v1/maps/default/changes[p1]"}
	j.want(slices.Equal(got, want), "got %q, want %q", got, want)
}

func TestACallCancelledWhileQueuedIsNeverSent(t *testing.T) {
	j := newWriteJam(t, succeed)
	ctx, cancel := context.WithCancel(t.Context())
	leaver, stayer := j.set(ctx, "p1", "s1"), j.set(t.Context(), "p2", "s1")
	cancel()
	wantError(t, <-leaver, context.Canceled, client.ErrOutcomeUnknown)
	wantRequests(t, j.finish(), "p2")
	must(t, <-stayer)
}

func TestABatchIsRetriedWholeAfterACallerLeaves(t *testing.T) {
	left := make(chan struct{})
	j := newWriteJam(t, after(left, refuse(api.OutcomeUnknown)), refuse(api.NoQuorum), succeed)
	ctx, cancel := context.WithCancel(t.Context())
	leaver, stayer := j.set(ctx, "p1", "s1"), j.set(t.Context(), "p2", "s1")
	close(j.gate)
	eventually(t, "the batch arrives", func() bool { return len(j.node.requests()) > client.MaxFlights })
	cancel()
	wantError(t, <-leaver, client.ErrOutcomeUnknown)
	close(left)
	must(t, <-stayer)
	requests := j.finish()
	wantRequests(t, requests, "p1 p2", "p1 p2", "p1 p2")
	j.want(requests[0].key == requests[2].key, "the key changed")
}

func TestACallToldNotAppliedIsLeftOutOfTheRetry(t *testing.T) {
	t.Parallel()
	j := newWriteJam(t, stayAway, succeed)
	ctx, cancel := context.WithCancel(t.Context())
	leaver, stayer := j.set(ctx, "p1", "s1"), j.set(t.Context(), "p2", "s1")
	close(j.gate)
	eventually(t, "the batch is refused", j.Failing)
	cancel()
	wantError(t, <-leaver, context.Canceled, client.ErrOutcomeUnknown)
	must(t, <-stayer)
	requests := j.finish()
	wantRequests(t, requests, "p1 p2", "p2")
	j.want(requests[0].key != requests[1].key, "another batch was sent under the same key")
}

func TestASharedRequestIsBounded(t *testing.T) {
	for _, metaBytes := range []int{0, 1000} {
		j := newWriteJam(t, succeed)
		update := api.Update{Meta: api.Some(map[string]string{"k": strings.Repeat("v", metaBytes)})}
		for i := range client.MaxFlightCalls + 1 {
			j.calls.Go(func() {
				_, err := j.Update(t.Context(), api.SlotName(i), update)
				j.want(err == nil, "%v", err)
			})
		}
		j.await(client.MaxFlightCalls + 1)
		for _, x := range j.finish() {
			j.want(len(x.names) <= client.MaxFlightCalls && len(x.body) < client.MaxFlightBytes+api.MaxMetaBytes,
				"a request has %d calls in %d bytes", len(x.names), len(x.body))
		}
	}
}
