package api_test

import (
	"strings"
	"testing"

	strict "github.com/go-json-experiment/json"

	"github.com/partmap/partmap/api"
)

func decodeAndCheck[T interface{ Check() error }](body string) error {
	var request T
	if err := strict.Unmarshal([]byte(body), &request, strict.RejectUnknownMembers(true)); err != nil {
		return err
	}
	return request.Check()
}

func TestBadPlacementInputNamesItsCause(t *testing.T) {
	server, lease, lock := decodeAndCheck[api.ServerSettings], decodeAndCheck[api.LeaseRequest], decodeAndCheck[api.LockRequest]
	handoff, settings, batch := decodeAndCheck[api.HandoffRequest], decodeAndCheck[api.MapSettings], decodeAndCheck[api.Batch]
	for _, c := range []struct {
		check       func(string) error
		body, cause string
	}{
		{server, `{"address":"[::1]:80","zone":"","weight":0.5,"state":"draining"}`, ""},
		{server, `{"weight":0}`, "weight is 0"},
		{server, `{"weight":1e7}`, "weight is 1e+07"},
		{server, `{"state":"gone"}`, "not a server's state"},
		{server, `{"zone":"a b"}`, "not a valid zone name"},
		{server, `{"address":"a\nb"}`, "control character"},
		{lease, `{}`, ""},
		{lease, `{"ttl":"1s"}`, ""},
		{lease, `{"ttl":"1h"}`, ""},
		{lease, `{"ttl":"999ms"}`, "ttl is 999ms"},
		{lease, `{"ttl":"0s"}`, "above zero"},
		{lease, `{"ttl":"10"}`, `such as "10s"`},
		{lock, `{"holder":"r1 (pid 7)","ttl":"61m"}`, "ttl is 1h1m0s"},
		{lock, `{"holder":"\u001b[2J"}`, "control character"},
		{handoff, `{"to":"s9","timeout":"5m","lock":{"name":"r","token":4}}`, ""},
		{handoff, `{}`, "no target"},
		{handoff, `{"to":"s9","timeout":"25h"}`, "at most 24h"},
		{decodeAndCheck[api.HandoffStep], `{}`, "names no handoff"},
		{batch, `{"changes":[],"lock":{"name":"r"}}`, "no token"},
		{settings, `{"standbys":16,"failover":"any","registered_only":false}`, ""},
		{settings, `{"standbys":17}`, "standbys is 17"},
		{settings, `{"failover":"on"}`, "not a kind of failover"},
		{settings, `{"registered_only":null}`, "null"},
	} {
		if err := c.check(c.body); (err == nil) != (c.cause == "") || err != nil && !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s gave %v, want %q", c.body, err, c.cause)
		}
	}
}

func TestRecordShowsItsHandoffAndAddress(t *testing.T) {
	record := api.Record{Partition: "p7", Epoch: 1, Revision: 2, Handoff: &api.Handoff{ID: 2, To: "s9", Phase: api.Preparing}, Address: `a"b`}
	const want = `{"partition":"p7","owner":null,"epoch":1,"revision":2,"handoff":{"id":2,"to":"s9","phase":"preparing"},"address":"a\"b"}`
	if got := string(record.AppendJSON(nil)); got != want {
		t.Fatal(got)
	}
}
