package httpapi

import (
	"errors"
	"strings"
	"testing"

	"github.com/partmap/partmap/api"
)

// flood admits the limit of ordinary requests, and returns the last.
func flood(t *testing.T, s *server) (last *call) {
	for range maxRequests {
		last = &call{server: s, route: new(route)}
		if err := last.admit(); err != nil {
			t.Fatal(err)
		}
	}
	return last
}

func TestRequestsPastTheLimitAreRefusedUntilOneEnds(t *testing.T) {
	s := new(server)
	last := flood(t, s)
	for range 2 { // a refusal frees no place
		refused := &call{server: s, route: new(route)}
		if err := refused.admit(); !errors.Is(err, api.Overloaded) {
			t.Fatalf("got %v", err)
		}
		refused.release()
	}
	last.release()
	last.release() // which frees no second place
	for _, want := range []error{nil, api.Overloaded} {
		if err := (&call{server: s, route: new(route)}).admit(); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
}

func TestFloodShutsOutNeitherRenewalsNorOperators(t *testing.T) {
	s := new(server)
	flood(t, s)
	for _, route := range routes() {
		for _, prefix := range []string{"/v1/leases/", "/v1/cluster", "/metrics", "/debug/", "/livez"} {
			if err := (&call{server: s, route: &route}).admit(); err != nil && strings.HasPrefix(route.pattern, prefix) {
				t.Errorf("%s %s: %v", route.method, route.pattern, err)
			}
		}
	}
}
