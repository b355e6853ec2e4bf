package client_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
)

// writes are the two ways in which a write travels.
var writes = map[string]func(context.Context, *client.Client) error{
	"shared": func(ctx context.Context, c *client.Client) error {
		_, err := c.Set(ctx, "p7", "s4")
		return err
	},
	"alone": func(ctx context.Context, c *client.Client) error {
		_, err := c.Apply(ctx, api.Batch{Changes: []api.Change{api.Move("p7", "s4")}})
		return err
	},
}

func TestAWriteMovesOnUnderOneKey(t *testing.T) {
	t.Parallel()
	for name, write := range writes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cutAnswer := func(x *exchange) { _, _ = x.w.Write([]byte(`{"revision":`)) }
			endpoints := []string{deadEndpoint(t)}
			var nodes []*fake
			for _, step := range []func(*exchange){freeze, hangUp, cutAnswer, refuse(api.NoQuorum), refuse(api.OutcomeUnknown), refuse(api.NoSpace), succeed} {
				nodes = append(nodes, newFake(t, step))
				endpoints = append(endpoints, nodes[len(nodes)-1].URL)
			}
			must(t, write(t.Context(), connect(t, client.Config{NodeTimeout: 300 * time.Millisecond}, endpoints...)))
			last := nodes[len(nodes)-1].requests()[0]
			for i, node := range nodes {
				eventually(t, "each node is asked", func() bool { return len(node.requests()) > 0 })
				if x := node.requests()[0]; x.key == "" || x.key != last.key || x.body != last.body {
					t.Errorf("node %d got %q under key %q, and the last one %q under %q", i, x.body, x.key, last.body, last.key)
				}
			}
		})
	}
}

func TestTheOutcomeIsUnknownOnlyWhileAnAttemptIsUnresolved(t *testing.T) {
	t.Parallel()
	proxy := func(status int) func(*exchange) { return func(x *exchange) { http.Error(x.w, "no", status) } }
	var cases sync.WaitGroup // these only wait, so more of them run at once than t.Parallel allows
	type steps = []func(*exchange)
	for name, c := range map[string]struct {
		steps steps
		want  error
	}{
		"a refused dial":             {nil, client.ErrUnavailable},
		"503s":                       {steps{refuse(api.NoQuorum), refuse(api.ShuttingDown)}, client.ErrUnavailable},
		"429s":                       {steps{refuse(api.Overloaded)}, client.ErrUnavailable},
		"507":                        {steps{refuse(api.NoSpace)}, api.NoSpace},
		"504, then 503s":             {steps{refuse(api.OutcomeUnknown), refuse(api.NoQuorum)}, client.ErrOutcomeUnknown},
		"500, then 503s":             {steps{refuse(api.Internal), refuse(api.NoQuorum)}, client.ErrOutcomeUnknown},
		"504, then 507s":             {steps{refuse(api.OutcomeUnknown), refuse(api.NoSpace)}, client.ErrOutcomeUnknown},
		"504, then 403s":             {steps{refuse(api.OutcomeUnknown), refuse(api.Forbidden)}, client.ErrOutcomeUnknown},
		"504, then a stranger's 404": {steps{refuse(api.OutcomeUnknown), proxy(http.StatusNotFound)}, client.ErrOutcomeUnknown},
		"an upload's 400":            {steps{refuse(api.InvalidRequest)}, client.ErrInvalid},
		"504, then an upload's 400":  {steps{refuse(api.OutcomeUnknown), refuse(api.InvalidRequest)}, client.ErrOutcomeUnknown},
		"504, then an upload's 413":  {steps{refuse(api.OutcomeUnknown), refuse(api.TooLarge)}, client.ErrOutcomeUnknown},
		"504, then the state's 413": {steps{refuse(api.OutcomeUnknown), func(x *exchange) {
			x.w.Header().Set(api.RevisionHeader, "0")
			refuse(api.TooLarge)(x)
		}}, client.ErrTooLarge},
		"a hang-up, then 503s":       {steps{hangUp, refuse(api.NoQuorum)}, client.ErrOutcomeUnknown},
		"a proxy's 503":              {steps{proxy(http.StatusServiceUnavailable)}, client.ErrOutcomeUnknown},
		"silence":                    {steps{freeze}, client.ErrOutcomeUnknown},
		"504, then the first result": {steps{refuse(api.OutcomeUnknown), refuse(api.ConditionFailed)}, client.ErrConditionFailed},
	} {
		for way, write := range writes {
			cases.Go(func() {
				t.Run(name+"/"+way, func(t *testing.T) {
					// The last step keeps the client away, so that time runs out between attempts.
					node := newFake(t, append(slices.Clip(c.steps), stayAway)...)
					ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
					defer cancel()
					err := write(ctx, connect(t, patient, deadEndpoint(t), node.URL))
					if wantError(t, err, c.want); errors.Is(err, client.ErrOutcomeUnknown) {
						wantError(t, err, context.DeadlineExceeded, client.ErrUnavailable, api.NoQuorum)
					}
					if got := len(node.requests()); got < len(c.steps) {
						t.Errorf("the client gave up after %d attempts", got)
					}
				})
			})
		}
	}
	cases.Wait()
}

func TestARefusedRedialDoesNotHideALostAttempt(t *testing.T) {
	t.Parallel()
	var node *fake
	node = newFake(t, succeed, func(x *exchange) {
		node.Listener.Close()
		hangUp(x)
	})
	c := connect(t, client.Config{Timeout: time.Second}, node.URL)
	must(t, writes["alone"](t.Context(), c)) // leaves a connection, on which net/http retries by itself
	wantError(t, writes["alone"](t.Context(), c), client.ErrOutcomeUnknown)
}

func TestARefusedResendDoesNotHideALostAttempt(t *testing.T) {
	t.Parallel()
	for _, code := range []api.Code{api.NoQuorum, api.Overloaded, api.Unauthenticated, api.Forbidden, api.NoSpace, api.InvalidRequest} {
		for way, write := range writes {
			t.Run(string(code)+"/"+way, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				// Once the client is between attempts, only its memory of the first copy can make the outcome unknown.
				leave := func(x *exchange) { time.AfterFunc(100*time.Millisecond, cancel); stayAway(x) }
				c := connect(t, patient, newFake(t, succeed, hangUp, refuse(code), leave).URL)
				must(t, write(t.Context(), c)) // leaves a connection, on which net/http retries by itself
				wantError(t, write(ctx, c), client.ErrOutcomeUnknown, client.ErrUnavailable, code)
			})
		}
	}
}

func TestARemovalThatOnlyItsResendFindsDoneSucceeds(t *testing.T) {
	t.Parallel()
	members := func(x *exchange) { x.send(http.StatusOK, api.Cluster{Members: []api.Member{{ID: 3, Name: "C"}}}) }
	must(t, connect(t, patient, newFake(t, members, hangUp, refuse(api.NotFound)).URL).RemoveMember(t.Context(), "C"))
}

func TestALockGivenUpDuringAGrantSaysThatItMayHaveBeenGranted(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	node := newFake(t, refuse(api.LockHeld), func(x *exchange) { cancel(); freeze(x) })
	_, err := connect(t, patient, node.URL).Lock(ctx, "mover", client.LockConfig{})
	for _, want := range []error{client.ErrOutcomeUnknown, client.ErrLockHeld, context.Canceled} {
		wantError(t, err, want)
	}
}

func TestAFailedReadIsNeverUnknown(t *testing.T) {
	t.Parallel()
	c := connect(t, client.Config{Timeout: 200 * time.Millisecond}, newFake(t, hangUp, freeze).URL)
	_, err := c.Get(t.Context(), "p7")
	wantError(t, err, client.ErrUnavailable, client.ErrOutcomeUnknown)
}

func TestCallersInAHurryStillLeaveAFrozenNode(t *testing.T) {
	t.Parallel()
	for name, write := range writes {
		c := connect(t, client.Config{NodeTimeout: time.Hour}, newFake(t, freeze).URL, newFake(t, succeed).URL)
		eventually(t, name+" write succeeds", func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			defer cancel()
			return write(ctx, c) == nil
		})
	}
}

func TestLargeAndSlowRequestsGetMoreTime(t *testing.T) {
	t.Parallel()
	node := newFake(t, refuse(api.OutcomeUnknown), refuse(api.OutcomeUnknown), succeed)
	var batch api.Batch
	for i := range 30_000 { // about 1 MiB
		batch.Changes = append(batch.Changes, api.Move(api.SlotName(i), "s1"))
	}
	_, err := connect(t, client.Config{}, node.URL).Apply(t.Context(), batch)
	must(t, err)
	least := 2 * client.DefaultNodeTimeout
	for i, x := range node.requests()[:3] {
		given, err := time.ParseDuration(x.r.URL.Query().Get("timeout"))
		if must(t, err); given < least {
			t.Errorf("attempt %d was given %v, want at least %v", i, given, least)
		}
		least = 2 * given
	}
}

func TestTheClientFindsTheLeader(t *testing.T) {
	t.Parallel()
	leader := newFakeAs(t, api.Leader, succeed)
	c := connect(t, patient, newFake(t, succeed).URL, deadEndpoint(t), leader.URL)
	eventually(t, "a call goes to the leader", func() bool {
		must(t, writes["shared"](t.Context(), c))
		return len(leader.requests()) > 0
	})
}

func TestCloseEndsCalls(t *testing.T) {
	t.Parallel()
	for _, write := range writes {
		node := newFake(t, freeze)
		c := connect(t, patient, node.URL)
		result := make(chan error)
		go func() { result <- write(t.Context(), c) }()
		eventually(t, "the write arrives", func() bool { return len(node.requests()) > 0 })
		c.Close()
		err := <-result
		wantError(t, err, client.ErrClosed)
		wantError(t, err, client.ErrOutcomeUnknown)
		wantError(t, write(t.Context(), c), client.ErrClosed, client.ErrOutcomeUnknown)
	}
}

func TestBadEndpointsAreRefused(t *testing.T) {
	for _, endpoint := range []string{"", ":7400", "ftp://127.0.0.1", "127.0.0.1:port", "http://127.0.0.1?x=1"} {
		_, err := client.New(client.Config{Endpoints: []string{endpoint}})
		wantError(t, err, client.ErrInvalid)
	}
}
