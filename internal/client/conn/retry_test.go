package conn_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
	"github.com/partmap/partmap/internal/client/testkit"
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
			cutAnswer := func(x *testkit.Exchange) { _, _ = x.W.Write([]byte(`{"revision":`)) }
			endpoints := []string{testkit.DeadEndpoint(t)}
			var nodes []*testkit.Node
			for _, step := range []func(*testkit.Exchange){testkit.Freeze, testkit.HangUp, cutAnswer, testkit.Refuse(api.NoQuorum), testkit.Refuse(api.OutcomeUnknown), testkit.Refuse(api.NoSpace), testkit.Succeed} {
				nodes = append(nodes, testkit.NewNode(t, step))
				endpoints = append(endpoints, nodes[len(nodes)-1].URL)
			}
			testkit.Must(t, write(t.Context(), connect(t, client.Config{NodeTimeout: 300 * time.Millisecond}, endpoints...)))
			last := nodes[len(nodes)-1].Requests()[0]
			for i, node := range nodes {
				testkit.Eventually(t, "each node is asked", func() bool { return len(node.Requests()) > 0 })
				if x := node.Requests()[0]; x.Key == "" || x.Key != last.Key || x.Body != last.Body {
					t.Errorf("node %d got %q under key %q, and the last one %q under %q", i, x.Body, x.Key, last.Body, last.Key)
				}
			}
		})
	}
}

func TestTheOutcomeIsUnknownOnlyWhileAnAttemptIsUnresolved(t *testing.T) {
	t.Parallel()
	proxy := func(status int) func(*testkit.Exchange) {
		return func(x *testkit.Exchange) { http.Error(x.W, "no", status) }
	}
	var cases sync.WaitGroup // these only wait, so more of them run at once than t.Parallel allows
	type steps = []func(*testkit.Exchange)
	for name, c := range map[string]struct {
		steps steps
		want  error
	}{
		"a refused dial":             {nil, client.ErrUnavailable},
		"503s":                       {steps{testkit.Refuse(api.NoQuorum), testkit.Refuse(api.ShuttingDown)}, client.ErrUnavailable},
		"429s":                       {steps{testkit.Refuse(api.Overloaded)}, client.ErrUnavailable},
		"507":                        {steps{testkit.Refuse(api.NoSpace)}, api.NoSpace},
		"504, then 503s":             {steps{testkit.Refuse(api.OutcomeUnknown), testkit.Refuse(api.NoQuorum)}, client.ErrOutcomeUnknown},
		"500, then 503s":             {steps{testkit.Refuse(api.Internal), testkit.Refuse(api.NoQuorum)}, client.ErrOutcomeUnknown},
		"504, then 507s":             {steps{testkit.Refuse(api.OutcomeUnknown), testkit.Refuse(api.NoSpace)}, client.ErrOutcomeUnknown},
		"504, then 403s":             {steps{testkit.Refuse(api.OutcomeUnknown), testkit.Refuse(api.Forbidden)}, client.ErrOutcomeUnknown},
		"504, then a stranger's 404": {steps{testkit.Refuse(api.OutcomeUnknown), proxy(http.StatusNotFound)}, client.ErrOutcomeUnknown},
		"an upload's 400":            {steps{testkit.Refuse(api.InvalidRequest)}, client.ErrInvalid},
		"504, then an upload's 400":  {steps{testkit.Refuse(api.OutcomeUnknown), testkit.Refuse(api.InvalidRequest)}, client.ErrOutcomeUnknown},
		"504, then an upload's 413":  {steps{testkit.Refuse(api.OutcomeUnknown), testkit.Refuse(api.TooLarge)}, client.ErrOutcomeUnknown},
		"504, then the state's 413": {steps{testkit.Refuse(api.OutcomeUnknown), func(x *testkit.Exchange) {
			x.W.Header().Set(api.RevisionHeader, "0")
			testkit.Refuse(api.TooLarge)(x)
		}}, client.ErrTooLarge},
		"a hang-up, then 503s":       {steps{testkit.HangUp, testkit.Refuse(api.NoQuorum)}, client.ErrOutcomeUnknown},
		"a proxy's 503":              {steps{proxy(http.StatusServiceUnavailable)}, client.ErrOutcomeUnknown},
		"silence":                    {steps{testkit.Freeze}, client.ErrOutcomeUnknown},
		"504, then the first result": {steps{testkit.Refuse(api.OutcomeUnknown), testkit.Refuse(api.ConditionFailed)}, client.ErrConditionFailed},
	} {
		for way, write := range writes {
			cases.Go(func() {
				t.Run(name+"/"+way, func(t *testing.T) {
					// The last step keeps the client away, so that time runs out between attempts.
					node := testkit.NewNode(t, append(slices.Clip(c.steps), testkit.StayAway)...)
					ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
					defer cancel()
					err := write(ctx, connect(t, patient, testkit.DeadEndpoint(t), node.URL))
					if testkit.WantError(t, err, c.want); errors.Is(err, client.ErrOutcomeUnknown) {
						testkit.WantError(t, err, context.DeadlineExceeded, client.ErrUnavailable, api.NoQuorum)
					}
					if got := len(node.Requests()); got < len(c.steps) {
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
	var node *testkit.Node
	node = testkit.NewNode(t, testkit.Succeed, func(x *testkit.Exchange) {
		node.Listener.Close()
		testkit.HangUp(x)
	})
	c := connect(t, client.Config{Timeout: time.Second}, node.URL)
	testkit.Must(t, writes["alone"](t.Context(), c)) // leaves a connection, on which net/http retries by itself
	testkit.WantError(t, writes["alone"](t.Context(), c), client.ErrOutcomeUnknown)
}

func TestARefusedResendDoesNotHideALostAttempt(t *testing.T) {
	t.Parallel()
	for _, code := range []api.Code{api.NoQuorum, api.Overloaded, api.Unauthenticated, api.Forbidden, api.NoSpace, api.InvalidRequest} {
		for way, write := range writes {
			t.Run(string(code)+"/"+way, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				// Once the client is between attempts, only its memory of the first copy can make the outcome unknown.
				leave := func(x *testkit.Exchange) { time.AfterFunc(100*time.Millisecond, cancel); testkit.StayAway(x) }
				c := connect(t, patient, testkit.NewNode(t, testkit.Succeed, testkit.HangUp, testkit.Refuse(code), leave).URL)
				testkit.Must(t, write(t.Context(), c)) // leaves a connection, on which net/http retries by itself
				testkit.WantError(t, write(ctx, c), client.ErrOutcomeUnknown, client.ErrUnavailable, code)
			})
		}
	}
}

func TestAFailedReadIsNeverUnknown(t *testing.T) {
	t.Parallel()
	c := connect(t, client.Config{Timeout: 200 * time.Millisecond}, testkit.NewNode(t, testkit.HangUp, testkit.Freeze).URL)
	_, err := c.Get(t.Context(), "p7")
	testkit.WantError(t, err, client.ErrUnavailable, client.ErrOutcomeUnknown)
}

func TestCallersInAHurryStillLeaveAFrozenNode(t *testing.T) {
	t.Parallel()
	for name, write := range writes {
		c := connect(t, client.Config{NodeTimeout: time.Hour}, testkit.NewNode(t, testkit.Freeze).URL, testkit.NewNode(t, testkit.Succeed).URL)
		testkit.Eventually(t, name+" write succeeds", func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			defer cancel()
			return write(ctx, c) == nil
		})
	}
}

func TestAPlanPassesOverNodesThatAreFrozenOrCutOff(t *testing.T) {
	t.Parallel()
	for name, plan := range map[string]func(context.Context, *client.Client) error{
		"plan": func(ctx context.Context, c *client.Client) error {
			_, err := c.Plan(ctx, api.PlanRequest{})
			return err
		},
		"drain": func(ctx context.Context, c *client.Client) error {
			_, err := c.Drain(ctx, "s1", api.RebalanceRequest{})
			return err
		},
		"autopilot": func(ctx context.Context, c *client.Client) error {
			_, err := c.Autopilot(ctx)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			frozen, cutOff := testkit.NewNode(t, testkit.Freeze), testkit.NewNode(t, testkit.Refuse(api.NoQuorum))
			behindAGateway := testkit.NewNode(t, func(x *testkit.Exchange) {
				if x.R.URL.Path == "/readyz" {
					http.NotFound(x.W, x.R)
				} else {
					testkit.Succeed(x)
				}
			})
			testkit.Must(t, plan(t.Context(), connect(t, client.Config{NodeTimeout: 300 * time.Millisecond}, frozen.URL, cutOff.URL, behindAGateway.URL)))
			for _, x := range slices.Concat(frozen.Requests(), cutOff.Requests()) {
				if x.R.URL.Path != "/readyz" {
					t.Errorf("a node that was not ready got %s", x.R.URL)
				}
			}
			asked := behindAGateway.Requests()
			given, err := time.ParseDuration(asked[len(asked)-1].R.URL.Query().Get("timeout"))
			if testkit.Must(t, err); given < 10*time.Second {
				t.Errorf("the plan was given only %v", given)
			}
		})
	}
}

func TestAStalePlanPassesOverAFrozenNodeButNeedsNoMajority(t *testing.T) {
	t.Parallel()
	frozen := testkit.NewNode(t, testkit.Freeze)
	cutOff := testkit.NewNode(t, func(x *testkit.Exchange) {
		if x.R.URL.Path == "/readyz" {
			testkit.Refuse(api.NoQuorum)(x)
		} else {
			testkit.Succeed(x)
		}
	})
	// The frozen node's time for a plan would outlast this.
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	_, err := connect(t, client.Config{NodeTimeout: 300 * time.Millisecond}, frozen.URL, cutOff.URL).Autopilot(ctx, client.Stale())
	testkit.Must(t, err)
}

func TestLargeAndSlowRequestsGetMoreTime(t *testing.T) {
	t.Parallel()
	node := testkit.NewNode(t, testkit.Refuse(api.OutcomeUnknown), testkit.Refuse(api.OutcomeUnknown), testkit.Succeed)
	var batch api.Batch
	for i := range 30_000 { // about 1 MiB
		batch.Changes = append(batch.Changes, api.Move(api.SlotName(i), "s1"))
	}
	_, err := connect(t, client.Config{}, node.URL).Apply(t.Context(), batch)
	testkit.Must(t, err)
	least := 2 * client.DefaultNodeTimeout
	for i, x := range node.Requests()[:3] {
		given, err := time.ParseDuration(x.R.URL.Query().Get("timeout"))
		if testkit.Must(t, err); given < least {
			t.Errorf("attempt %d was given %v, want at least %v", i, given, least)
		}
		least = 2 * given
	}
}

func TestTheClientFindsTheLeader(t *testing.T) {
	t.Parallel()
	leader := testkit.NewNodeAs(t, api.Leader, testkit.Succeed)
	c := connect(t, patient, testkit.NewNode(t, testkit.Succeed).URL, testkit.DeadEndpoint(t), leader.URL)
	testkit.Eventually(t, "a call goes to the leader", func() bool {
		testkit.Must(t, writes["shared"](t.Context(), c))
		return len(leader.Requests()) > 0
	})
}

func TestCloseEndsCalls(t *testing.T) {
	t.Parallel()
	for _, write := range writes {
		node := testkit.NewNode(t, testkit.Freeze)
		c := connect(t, patient, node.URL)
		result := make(chan error)
		go func() { result <- write(t.Context(), c) }()
		testkit.Eventually(t, "the write arrives", func() bool { return len(node.Requests()) > 0 })
		c.Close()
		err := <-result
		testkit.WantError(t, err, client.ErrClosed)
		testkit.WantError(t, err, client.ErrOutcomeUnknown)
		testkit.WantError(t, write(t.Context(), c), client.ErrClosed, client.ErrOutcomeUnknown)
	}
}

func TestBadEndpointsAreRefused(t *testing.T) {
	for _, endpoint := range []string{"", ":7400", "ftp://127.0.0.1", "127.0.0.1:port", "http://127.0.0.1?x=1"} {
		_, err := client.New(client.Config{Endpoints: []string{endpoint}})
		testkit.WantError(t, err, client.ErrInvalid)
	}
}

func TestAPortThatIsNotTrustedTLSFailsAtOnce(t *testing.T) {
	t.Parallel()
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	for _, endpoint := range []string{untrusted.URL, strings.Replace(testkit.NewNode(t, testkit.Succeed).URL, "http", "https", 1)} {
		if err := connect(t, patient, endpoint).Live(t.Context()); err == nil || strings.Contains(err.Error(), client.ErrUnavailable.Error()) {
			t.Errorf("%s gave %v", endpoint, err)
		}
	}
}
