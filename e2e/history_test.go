package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/partmap/partmap/api"
)

const (
	historyPartitions = 6
	clientsPerNode    = 2
)

// call reads a partition, or gives it an owner that no other call uses.
type call struct {
	partition string
	owner     string // "" for a read
	ifOwner   string // "" for no condition
}

// outcome is what a client learned.
type outcome struct {
	unknown bool
	written bool
	saw     string // the owner that a read or a failed condition reported; "" if there was no record
}

// register is one partition, whose state is its owner.
var register = porcupine.Model{
	Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
		byPartition := map[string][]porcupine.Operation{}
		for _, op := range history {
			partition := op.Input.(call).partition
			byPartition[partition] = append(byPartition[partition], op)
		}
		for _, part := range byPartition {
			parts = append(parts, part)
		}
		return parts
	},
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		owner, in, out := state.(string), input.(call), output.(outcome)
		if in.owner != "" && (in.ifOwner == "" || in.ifOwner == owner) {
			return out.written || out.unknown, in.owner
		}
		return out.unknown || !out.written && out.saw == owner, owner
	},
	DescribeOperation: func(input, output any) string { return fmt.Sprintf("%+v: %+v", input, output) },
}

// history records what concurrent clients ask and learn.
type history struct {
	t       *testing.T
	began   time.Time
	stop    func()
	owners  atomic.Int64
	written atomic.Int64

	mu         sync.Mutex
	operations []porcupine.Operation
}

func startHistory(c cluster, prefix string) *history {
	h := &history{t: c[0].t, began: time.Now()}
	clients := clientsPerNode * len(c)
	lastSeen := make([][historyPartitions]string, clients)
	h.stop = repeatedly(h.t, clients, func(client int) {
		p := rand.N(historyPartitions)
		in := call{partition: fmt.Sprint(prefix, p)}
		// Every other client only reads, so that a cut-off node is still asked while its writes hang.
		if client%clientsPerNode == 0 {
			in.owner = fmt.Sprint("s", h.owners.Add(1))
			if rand.N(2) == 0 {
				in.ifOwner = lastSeen[client][p]
			}
		}
		out := h.perform(c[client/clientsPerNode], client, in)
		if lastSeen[client][p] = out.saw; out.written {
			lastSeen[client][p] = in.owner
		}
		time.Sleep(rand.N(pollInterval)) // leaves the processors to the nodes
	})
	return h
}

func (h *history) perform(n *node, client int, in call) outcome {
	request := "GET /v1/partitions/" + in.partition + "?timeout=1s"
	if in.owner != "" {
		request = "PUT" + request[len("GET"):]
	}
	if in.ifOwner != "" {
		request += "&if_owner=" + in.ifOwner
	}
	op := porcupine.Operation{ClientId: client, Input: in, Call: int64(time.Since(h.began))}
	a := n.send(request, in.owner)
	op.Return = int64(time.Since(h.began))

	var out outcome
	var body struct {
		Owner   string
		Current struct{ Owner string }
	}
	_ = json.Unmarshal([]byte(a.body), &body) // what is no JSON is judged by its status
	switch {
	case a.ok() && in.owner != "":
		out.written = true
		h.written.Add(1)
	case a.ok(), a.code() == api.NotFound && in.owner == "":
		out.saw = body.Owner
	case a.code() == api.ConditionFailed:
		out.saw = body.Current.Owner
	case a.status == http.StatusServiceUnavailable, errors.Is(a.err, syscall.ECONNREFUSED), a.err != nil && in.owner == "":
		return out // left out, so if such a write is ever seen, the history is illegal
	case a.err != nil, a.code() == api.OutcomeUnknown:
		out.unknown, op.Return = true, math.MaxInt64
	default:
		h.t.Errorf("%s at %s: %v", request, n.name, a)
		return out
	}
	op.Output = out
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, op)
	return out
}

func (h *history) awaitProgress() {
	h.t.Helper()
	goal := h.written.Load() + 30
	eventually(h.t, func() error {
		if h.written.Load() < goal {
			return errors.New("writes do not go on after the fault was mended")
		}
		return nil
	})
}

// check stops the clients, and judges what they saw.
func (h *history) check() {
	h.t.Helper()
	h.stop()
	operations := withoutUnseenWrites(h.operations)
	result, info := porcupine.CheckOperationsVerbose(register, operations, patience)
	h.t.Logf("%d operations, %d acknowledged writes: %s", len(h.operations), h.written.Load(), result)
	if result != porcupine.Ok {
		page, err := os.CreateTemp("", "partmap-history-*.html")
		must(h.t, err)
		defer page.Close()
		must(h.t, porcupine.Visualize(register, info, page))
		h.t.Errorf("the history is not shown to be linearizable; see %s", page.Name())
	}
}

// withoutUnseenWrites drops the writes of unknown outcome that nobody saw,
// each of which doubles the search. That hides nothing: it can only make a
// history harder to explain.
func withoutUnseenWrites(operations []porcupine.Operation) []porcupine.Operation {
	seen := map[string]bool{}
	for _, op := range operations {
		seen[op.Output.(outcome).saw] = true
	}
	return slices.DeleteFunc(slices.Clone(operations), func(op porcupine.Operation) bool {
		return op.Output.(outcome).unknown && !seen[op.Input.(call).owner]
	})
}

func TestTheModelRejectsWhatMustNeverHappen(t *testing.T) {
	written, unknown := outcome{written: true}, outcome{unknown: true}
	for name, c := range map[string]struct {
		legal bool
		in    call
		out   outcome
		read  string
	}{
		"a write that is read":           {true, call{owner: "s2", ifOwner: "s1"}, written, "s2"},
		"a doubtful write that applied":  {true, call{owner: "s2"}, unknown, "s2"},
		"a doubtful write that did not":  {true, call{owner: "s2"}, unknown, "s1"},
		"a stale read":                   {false, call{owner: "s2"}, written, "s1"},
		"a lost record":                  {false, call{}, outcome{saw: "s1"}, ""},
		"a condition that was ignored":   {false, call{owner: "s2", ifOwner: "s0"}, written, "s2"},
		"a refused write that appears":   {false, call{owner: "s2", ifOwner: "s0"}, outcome{saw: "s1"}, "s2"},
		"a true condition that was lost": {false, call{owner: "s2", ifOwner: "s1"}, outcome{saw: "s1"}, "s1"},
	} {
		operations := []porcupine.Operation{
			{Input: call{owner: "s1"}, Output: written, Call: 1, Return: 2},
			{Input: c.in, Output: c.out, Call: 3, Return: 4},
			{Input: call{}, Output: outcome{saw: c.read}, Call: 5, Return: 6},
		}
		if got := porcupine.CheckOperations(register, withoutUnseenWrites(operations)); got != c.legal {
			t.Errorf("%s: legal is %v", name, got)
		}
	}
}
