package conn

import (
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/partmap/partmap/api"
)

// Request is one call of the HTTP API, which may be sent to any node.
type Request struct {
	Method, Path string
	Query        url.Values
	Header       http.Header
	// Body, unless nil, is sent as JSON.
	Body any
	// Write gives the request an idempotency key, so that a retry cannot apply it twice.
	Write bool
	// Local marks a route that waits for no majority, and so takes no timeout parameter.
	Local bool

	// NodeTimeout, if set, replaces that of the Config.
	NodeTimeout time.Duration
	// Plans gives a node most of the call's time, once it has shown that it is ready.
	Plans bool
	// Wait is how much longer the node may take because the request asks it to wait, as for a lock.
	Wait time.Duration
	// DoneIf is a refusal that counts as success after an unresolved attempt,
	// because it shows that the attempt applied.
	DoneIf error
	// Secret is a part of the path that no error may repeat.
	Secret string

	// Decode reads a whole answer. Without it, the caller gets the open [Answer].
	Decode func(io.Reader) error
	// Revision, if set, receives the revision that the answer reflects.
	Revision *api.Revision
	// Shared is set if the request carries the calls of several callers.
	Shared Shared

	encodedBody    []byte // made once, so that every attempt sends the same bytes
	idempotencyKey string
	// sendBy is the last time at which a copy may leave. Later, the cluster may have forgotten the key.
	sendBy time.Time
}

// Shared follows the attempts of a request whose callers may give up one by one.
type Shared interface {
	// BeforeAttempt may replace the request's body. It returns false if no caller is left.
	BeforeAttempt(*Request) bool
	// AfterFailure is told what the request would end with if it gave up now.
	AfterFailure(GaveUpError)
}

// ReplaceBody makes this another request, which gets another idempotency key.
// No attempt at a write may be unresolved.
func (r *Request) ReplaceBody(body any) { r.Body, r.encodedBody, r.idempotencyKey = body, nil, "" }

func (r *Request) encodeBody() (err error) {
	if r.Body != nil && r.encodedBody == nil {
		r.encodedBody, err = Encode(r.Body)
	}
	return err
}

// Encode returns a request's body, or a part of one, as JSON. It refuses one that
// is too large, because a node would hang up in the middle of it.
func Encode(body any) (jsontext.Value, error) {
	encoded, err := json.Marshal(body)
	switch {
	case err != nil:
		return nil, api.Errorf(api.InvalidRequest, "the request cannot be written as JSON: %v; correct that value", err)
	case len(encoded) > api.MaxBodyBytes:
		return nil, api.Errorf(api.TooLarge, "the request has %d bytes, and the limit is %d; split it", len(encoded), api.MaxBodyBytes)
	default:
		return encoded, nil
	}
}

// MapPath returns the path under which a map's routes are. The name must be valid.
func MapPath(name string) string { return "/v1/maps/" + name }

// DecodeInto returns a Decode for an answer that is one JSON value.
func DecodeInto[T any](result *T) func(io.Reader) error {
	return func(body io.Reader) error {
		var fresh T // an attempt that broke off must leave nothing behind
		err := json.UnmarshalRead(io.LimitReader(body, maxValueBytes), &fresh)
		if err == nil {
			*result = fresh
		}
		return err
	}
}

// IgnoreBody is the Decode of a request whose status says everything.
func IgnoreBody(io.Reader) error { return nil }
