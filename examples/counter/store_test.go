package main

import (
	"net/http/httptest"
	"testing"
)

func TestTheStoreRefusesAnOwnerOnceItsSuccessorHasRead(t *testing.T) {
	server := httptest.NewServer(newStore())
	defer server.Close()
	address := server.Listener.Addr().String()
	appends := func(at place) bool {
		_, err := call[int](t.Context(), address, "/append", entry{at, increment{ID: "id", Key: "key"}})
		return err == nil
	}
	reads := func(from place) int {
		log, err := call[[]increment](t.Context(), address, "/read", from)
		if err != nil {
			t.Fatal(err)
		}
		return len(log)
	}
	if !appends(place{"p0", 5, 0}) || reads(place{"p0", 0, 0}) != 1 || !appends(place{"p0", 5, 1}) {
		t.Fatal("the owner was refused, though the other server only looked")
	}
	if reads(place{"p0", 6, 1}) != 1 || appends(place{"p0", 5, 2}) || !appends(place{"p0", 6, 2}) {
		t.Fatal("the log took the old epoch, or refused the new one")
	}
}
