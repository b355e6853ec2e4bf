package httpapi

import (
	"errors"
	"testing"

	"github.com/partmap/partmap/api"
)

func TestRequestsPastTheLimitAreRefusedUntilOneEnds(t *testing.T) {
	s := new(server)
	var last *call
	for range maxRequests {
		last = &call{server: s}
		if err := last.admit(); err != nil {
			t.Fatal(err)
		}
	}
	for range 2 { // a refusal frees no place
		refused := &call{server: s}
		if err := refused.admit(); !errors.Is(err, api.Overloaded) {
			t.Fatalf("got %v", err)
		}
		refused.release()
	}
	last.release()
	if err := (&call{server: s}).admit(); err != nil {
		t.Fatal(err)
	}
}
