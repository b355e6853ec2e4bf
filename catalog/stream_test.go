package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"pgregory.net/rapid"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/partitionmap"
)

// value is for steps of a test's set-up that cannot sensibly fail.
func value[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newStore(t interface{ Cleanup(func()) }) *partitionmap.Store {
	store := value(partitionmap.Open("map", partitionmap.Options{FS: vfs.NewMem(), Small: true}))
	t.Cleanup(func() { check(store.Close()) })
	return store
}

func apply(store *partitionmap.Store, operation partitionmap.Operation) {
	value(store.Apply([][]byte{partitionmap.Command{Operation: operation}.Encode()}, []byte("position")))
}

func moveTo(owner string) partitionmap.Operation {
	return partitionmap.Write{Map: api.DefaultMap, Change: api.Move("p1", owner)}
}

func install(from, to *partitionmap.Store) {
	snapshot, stream := value(from.Snapshot()), new(bytes.Buffer)
	value(snapshot.WriteTo(stream))
	staged := value(to.Stage(stream, []byte("position")))
	check(errors.Join(staged.Install(), staged.Close(), snapshot.Close()))
}

// owners is a map as a watcher knows it.
type owners map[string]string

func (o owners) keep(owner string) owners {
	kept := maps.Clone(o)
	maps.DeleteFunc(kept, func(_, actual string) bool { return owner != "" && actual != owner })
	return kept
}

func (o owners) follow(event Event) {
	if event.Name == api.EventSnapshot {
		var page api.SnapshotEvent
		check(json.Unmarshal(dataOf(event), &page))
		clear(o)
		for _, record := range page.Partitions {
			o[record.Partition] = record.Owner
		}
		return
	}
	var revision api.ChangeEvent
	check(json.Unmarshal(dataOf(event), &revision))
	for _, change := range revision.Changes {
		if delete(o, change.Partition); change.Record != nil {
			o[change.Partition] = change.Record.Owner
		}
	}
}

func TestStreamShowsEveryStateOnceAndInOrder(t *testing.T) {
	changes := rapid.Custom(func(t *rapid.T) api.Change {
		change := api.Move(rapid.StringMatching(`p[1-4]`).Draw(t, "partition"), rapid.StringMatching(`s[0-3]`).Draw(t, "owner"))
		if change.Owner.Value == "s0" {
			return api.Change{Partition: change.Partition, Delete: true}
		}
		return change
	})
	rapid.Check(t, func(t *rapid.T) {
		store, states, known := newStore(t), []owners{{}}, owners{}
		owner := rapid.SampledFrom([]string{"", "s1"}).Draw(t, "filter")
		stream := Stream{Map: api.DefaultMap, Filter: WatchFilter{Owner: owner}}
		withView := func(use func(*partitionmap.View)) {
			view := value(store.View())
			defer closeView(view)
			use(view)
		}
		write := func(operation partitionmap.Operation) {
			apply(store, operation)
			withView(func(view *partitionmap.View) {
				state := owners{}
				for record, err := range value(view.Map(api.DefaultMap)).List(Filter{}) {
					check(err)
					state[record.Partition] = record.Owner
				}
				states = append(states[:view.Revision()], state.keep(owner))
			})
		}
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				write(partitionmap.WriteBatch{Map: api.DefaultMap, Batch: api.Batch{Changes: rapid.SliceOfN(changes, 1, 4).Draw(t, "changes")}})
			},
			"write elsewhere": func(t *rapid.T) { write(partitionmap.PutMap{Map: rapid.StringMatching(`m[0-9]`).Draw(t, "map")}) },
			"trim":            func(t *rapid.T) { write(partitionmap.Trim{Keep: rapid.Uint64Range(1, 9).Draw(t, "keep")}) },
			"reconnect":       func(*rapid.T) { stream = Stream{Map: stream.Map, Filter: stream.Filter, After: stream.After} },
			"read": func(t *rapid.T) {
				at := stream.After
				skipsNothingBefore := func(revision api.Revision) {
					if slices.ContainsFunc(states[at.Value:revision], func(state owners) bool { return !maps.Equal(state, known.keep(owner)) }) {
						t.Fatalf("a change between %d and %d was skipped", at.Value, revision)
					}
				}
				withView(func(view *partitionmap.View) {
					check(stream.Next(view, func(event Event) error {
						if event.Name == api.EventChange {
							skipsNothingBefore(event.Revision)
						}
						if known.follow(event); at.Set && event.Revision <= at.Value || !maps.Equal(known.keep(owner), states[event.Revision]) {
							t.Fatalf("after %d, %s left %v; want %v", at.Value, dataOf(event), known, states[event.Revision])
						}
						at = api.Some(event.Revision)
						return nil
					}))
				})
				if skipsNothingBefore(store.Revision() + 1); stream.After.Value != store.Revision() {
					t.Fatalf("the stream is at %d of %d", stream.After.Value, store.Revision())
				}
			},
		})
	})
}
