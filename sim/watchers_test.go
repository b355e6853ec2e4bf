package sim

import (
	"encoding/json"
	"slices"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/catalog"
	"github.com/partmap/partmap/partitionmap"
)

// watcher keeps a copy of the map from watch streams, on whichever node is up.
type watcher struct {
	*run
	copy   model
	cursor api.Optional[api.Revision]

	node    *Node
	process *process
	stream  *catalog.Stream
	open    bool // the stream has passed its first barrier
}

func (r *run) startWatchers() {
	for range 2 {
		w := &watcher{run: r}
		r.repeat(pick(r.Rand, electionTimeout/3, 3*electionTimeout), w.poll)
	}
}

func (w *watcher) poll() {
	switch {
	case !w.open || w.node.process != w.process || w.Chance(0.1):
		w.withRunningNode(w.connect)
	case w.Chance(0.3):
		w.confirm()
	default:
		w.catchUp()
	}
}

func (w *watcher) connect(n *Node) {
	w.node, w.process, w.open = n, n.process, false
	w.stream = &catalog.Stream{Map: api.DefaultMap, After: w.cursor}
	w.confirm()
}

// confirm does what precedes a stream's start, and each progress event: after
// a barrier, the stream must reach every write that was acknowledged before.
func (w *watcher) confirm() {
	n, stream, acknowledged := w.node, w.stream, w.acknowledged
	n.Barrier(electionTimeout, func(ok bool) {
		if !ok || w.stream != stream {
			return
		}
		w.open = true
		if w.catchUp(); w.copy.revision < acknowledged {
			w.Failf("a watch on %s was current at revision %d, after %d was acknowledged", n, w.copy.revision, acknowledged)
		}
	})
}

func (w *watcher) catchUp() {
	view, err := storeOf(w.node).View()
	if err != nil {
		w.check(err)
		return
	}
	defer view.Close()
	for more := true; more && w.Err() == nil; more = w.stream.After.Value < view.Revision() {
		w.check(w.stream.Next(view, w.receive))
	}
}

func (w *watcher) receive(event catalog.Event) error {
	w.Tracef("watch at %s: %s %d", w.node, event.Name, event.Revision)
	// A snapshot event's fields and a change event's do not clash.
	var data struct {
		Revision   api.Revision
		Partitions []api.Record
		Changes    []api.PartitionChange
	}
	if err := json.Unmarshal(slices.Concat(slices.Collect(event.Data)...), &data); err != nil {
		return err
	}
	switch known := w.copy.revision; {
	case event.Name == api.EventSnapshot && (data.Revision > known || !w.cursor.Set):
		w.copy = model{}
	case event.Name != api.EventChange || data.Revision != known+1:
		w.Failf("a watch at revision %d got a %s of revision %d", known, event.Name, data.Revision)
	}
	for _, record := range data.Partitions {
		w.copy.slots[slotNumber(record.Partition)] = slotOf(&record)
	}
	for _, change := range data.Changes {
		s := &w.copy.slots[slotNumber(change.Partition)]
		if change.PreviousOwner != s.owner {
			w.Failf("revision %d says that %s had %s, but %s did", data.Revision, change.PreviousOwner, change.Partition, s.owner)
		}
		*s = slotOf(change.Record)
	}
	w.copy.revision, w.cursor = data.Revision, api.Some(data.Revision)
	w.watched = append(w.watched, w.copy)
	return nil
}

// checkWatched requires each state that a watcher held to have existed.
func (r *run) checkWatched() {
	existed := map[model]bool{{}: true}
	var m model
	for i, encoded := range r.ledger.commands {
		command, err := partitionmap.DecodeCommand(encoded)
		r.check(err)
		result, err := partitionmap.DecodeResult(r.ledger.results[i])
		r.check(err)
		if result.Revision <= m.revision {
			continue // it changed nothing, or repeated an earlier one
		}
		switch operation := command.Operation.(type) {
		case partitionmap.Write:
			m, _ = m.apply([]api.Change{operation.Change})
		case partitionmap.WriteBatch:
			m, _ = m.apply(operation.Batch.Changes)
		}
		existed[m] = true
	}
	for _, state := range r.watched {
		if !existed[state] {
			r.Failf("a watcher held a state that never existed: %+v", state)
		}
	}
}
