package httpapi

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/partmap/partmap/api"
)

// bytesPerPatience is the least that a sender must deliver in each Config.Patience.
const bytesPerPatience = 2 << 20

// body returns the request's body as UTF-8, without a byte-order mark or
// trailing space. Leading space stays, since it counts in line numbers.
func (c *call) body() ([]byte, error) {
	declared := max(c.r.ContentLength, 0)
	if err := c.reserve(declared); err != nil {
		return nil, err
	}
	buffer := bytes.NewBuffer(make([]byte, 0, declared+bytes.MinRead))
	if _, err := buffer.ReadFrom(&pacedBody{call: c}); err != nil {
		c.w.Header().Set("Connection", "close")
		return nil, c.bodyProblem(err, buffer.Len())
	}
	body := buffer.Bytes()
	if len(body) > 0 && body[0] >= utf8.RuneSelf { // as every byte-order mark is
		var err error
		if body, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), body); err != nil {
			return nil, api.Errorf(api.InvalidRequest, "the body is not text (%v); send it as UTF-8", err)
		}
	}
	return bytes.TrimRight(body, " \t\r\n"), nil
}

func (c *call) bodyProblem(err error, received int) error {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return api.Errorf(api.InvalidRequest, "the body came too slowly, %d bytes so far; send it whole, or at least %d MiB of it every %s",
			received, bytesPerPatience>>20, c.patience)
	}
	return api.Errorf(api.InvalidRequest, "the body was cut off after %d bytes; send it again, whole", received)
}

// pacedBody reads a body within the node's bounds, and gives a sender more time
// for as long as it keeps up.
type pacedBody struct {
	*call
	received, extendedAt int64
}

func (b *pacedBody) Read(p []byte) (int, error) {
	if b.received-b.extendedAt >= bytesPerPatience {
		b.extendedAt = b.received
		if err := http.NewResponseController(b.w).SetReadDeadline(time.Now().Add(b.patience)); err != nil {
			return 0, err
		}
	}
	n, err := b.r.Body.Read(p)
	b.received += int64(n)
	if err == nil || errors.Is(err, io.EOF) {
		if err := b.reserve(b.received); err != nil {
			return n, err
		}
	}
	return n, err
}

func isJSON(body []byte) bool {
	body = bytes.TrimLeft(body, " \t\r\n")
	return len(body) > 0 && (body[0] == '{' || body[0] == '[')
}
