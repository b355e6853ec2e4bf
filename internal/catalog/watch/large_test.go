package watch

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/catalog/replica"
	"github.com/partmap/partmap/internal/catalog/testkit"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/partitionmap"
)

// spread gives the partitions to s0, s1 and so on, a thousand to each.
func spread(partitions, metaBytes int) partitionmap.Operation {
	var batch api.Batch
	for slot := range partitions {
		change := api.Move(api.SlotName(slot), fmt.Sprint("s", slot/1000))
		if metaBytes > 0 {
			change.Meta = api.Some(map[string]string{"m": strings.Repeat("x", metaBytes)})
		}
		batch.Changes = append(batch.Changes, change)
	}
	return partitionmap.WriteBatch{Map: api.DefaultMap, Batch: batch}
}

func TestLargeRevisionComesInPagesWithTheBytesOfAWholeOne(t *testing.T) {
	filters := []Filter{
		{}, {Owner: "s0"}, {Owner: "s3"}, {Owner: "nobody"},
		{Partitions: map[string]bool{"p0": true, "p4999": true}}, {Partitions: map[string]bool{"p199": true}},
	}
	for name, operation := range map[string]partitionmap.Operation{
		"many changes":  spread(5000, 0),
		"large changes": spread(200, 4000),
		"with settings": partitionmap.PutMap{Map: api.DefaultMap, Settings: api.MapSettings{Partitions: api.Some(5000)}},
	} {
		t.Run(name, func(t *testing.T) {
			store := testkit.NewStore(t)
			testkit.Apply(store, operation)
			view := testkit.Value(store.View())
			defer replica.CloseView(view)
			whole := testkit.Value(encodeRevision(testkit.Value(testkit.Value(view.Map(api.DefaultMap)).Changes(0)).Events[0]))
			for _, filter := range filters {
				var got [][]byte
				stream := Stream{Map: api.DefaultMap, Filter: filter, After: api.Some[api.Revision](0)}
				testkit.Check(stream.Next(view, func(event Event) error {
					got = slices.AppendSeq(got, event.Data)
					return nil
				}))
				var want []byte
				if event, concerned := whole.filtered(filter); concerned {
					want = dataOf(event)
				}
				if !bytes.Equal(slices.Concat(got...), want) || stream.After.Value != 1 {
					t.Errorf("%v: got %.300s\nwant %.300s", filter, slices.Concat(got...), want)
				}
				if slices.ContainsFunc(got, func(piece []byte) bool { return len(piece) > len(whole.data)/2 }) {
					t.Errorf("%v: most of the revision is in one piece", filter)
				}
			}
		})
	}
}

func TestWatchersShareThePagesOfALargeRevisionWithinABound(t *testing.T) {
	store, cache := testkit.NewStore(t), new(pageCache)
	testkit.Apply(store, spread(4000, 4000))
	view := testkit.Value(store.View())
	defer replica.CloseView(view)
	at := testkit.Value(testkit.Value(view.Map(api.DefaultMap)).PagedChanges(0)).Events[0].Rest
	start, a, b := at, cache.reader(t.Context(), store), cache.reader(t.Context(), store)
	for !at.AtEnd() {
		page := testkit.Value(a(at))
		if testkit.Value(b(at)) != page {
			t.Fatal("a page was read twice")
		}
		at = page.rest
	}
	if cache.bytes > cachedBytes || cache.find(start) != nil {
		t.Errorf("the cache holds %d bytes in %d pages", cache.bytes, len(cache.pages))
	}
}

// trimming trims history once it has the first piece of a change.
type trimming struct {
	recorder
	store *partitionmap.Store
	data  []byte
	cause error
}

func (c *trimming) Send(event Event) error {
	for piece := range event.Data {
		testkit.Apply(c.store, partitionmap.Trim{})
		c.data = append(c.data, piece...)
	}
	c.cause = event.Err()
	return nil
}

func TestRevisionThatIsTrimmedInMidEventEndsTheWatchUnfinished(t *testing.T) {
	onFakeClock(t, func(t *testing.T, hub *Hub, node *testkit.LoneNode) {
		testkit.Apply(node.Store, spread(5000, 0))
		client := &trimming{store: node.Store}
		_, err := hub.Watch(t.Context(), Stream{Map: api.DefaultMap, After: api.Some[api.Revision](0)}, time.Second, client)
		if !errors.Is(err, api.HistoryTrimmed) || !errors.Is(client.cause, err) || bytes.HasSuffix(client.data, []byte("]}")) {
			t.Errorf("the watch ended with %v and the event with %v, after %s", err, client.cause, client.data[len(client.data)-50:])
		}
	})
}

func TestRevisionThatIsTrimmedBeforeItsEventBeginsLeadsToASnapshot(t *testing.T) {
	onFakeClock(t, func(t *testing.T, hub *Hub, node *testkit.LoneNode) {
		w := watchWith(t, hub, Filter{Owner: "s4"})
		synctest.Wait() // it stalls on its first progress event, while the revision enters the ring
		testkit.Apply(node.Store, spread(5000, 0))
		synctest.Wait()
		testkit.Apply(node.Store, partitionmap.Trim{})
		for w.want(t, api.EventSnapshot, 1).Partial {
		}
	})
}

func TestARevisionTooLargeForOneEventComesAsASnapshot(t *testing.T) {
	for partitions, want := range map[int]string{500: api.EventChange, 501: api.EventSnapshot} {
		store := testkit.NewStore(t)
		testkit.Apply(store, partitionmap.Upgrade{To: level.Newest})
		testkit.Apply(store, partitionmap.SetPieceSize{Records: 1})
		before := store.Revision()
		testkit.Apply(store, partitionmap.PutMap{Map: api.DefaultMap, Settings: api.MapSettings{Partitions: api.Some(partitions)}})
		for store.Publishing() {
			testkit.Apply(store, partitionmap.Advance{})
		}
		view := testkit.Value(store.View())
		var got string
		stream := Stream{Map: api.DefaultMap, After: api.Some(before)}
		testkit.Check(stream.Next(view, func(event Event) error {
			got = event.Name
			return nil
		}))
		if replica.CloseView(view); got != want || stream.After.Value != store.Revision() {
			t.Errorf("%d partitions: got a %s up to %d, want a %s", partitions, got, stream.After.Value, want)
		}
	}
}
