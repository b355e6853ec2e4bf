package browsertest

import (
	"context"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/partmap/partmap/cli"
)

// output is what a running command has printed.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// run starts partmap for the rest of the test, and returns the addresses that the pattern finds once it is ready.
func run(p *page, ready, pattern string, args ...string) (found []site) {
	t := p.t
	t.Helper()
	ctx, stop := context.WithCancel(context.Background())
	var out output
	var running sync.WaitGroup
	running.Go(func() {
		if status := cli.Run(ctx, append(args, "--listen", "127.0.0.1:0"), strings.NewReader(""), &out, &out); status != 0 {
			t.Errorf("partmap %v ended with status %d:\n%s", args, status, &out)
		}
	})
	t.Cleanup(func() {
		<-p.ctx.Done()
		stop()
		running.Wait()
	})
	for deadline := time.Now().Add(patience); !strings.Contains(out.String(), ready); time.Sleep(10 * time.Millisecond) {
		if t.Failed() || time.Now().After(deadline) {
			t.Fatalf("partmap %v did not start:\n%s", args, &out)
		}
	}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(out.String(), -1) {
		found = append(found, site{t: t, url: "http://" + match[1]})
	}
	return found
}

func serve(p *page, flags ...string) site {
	p.t.Helper()
	args := append([]string{"serve", "--data-dir", p.t.TempDir(), "--peer-listen", "127.0.0.1:0", "--log-format", "text"}, flags...)
	return run(p, "node started", ` listen=(\S+)`, args...)[0]
}

func dev(p *page, size string) (nodes []site, playground site) {
	p.t.Helper()
	sites := run(p, "Ctrl-C", `(?m)^  (?:[A-I]  )?http://(\S+)$`, "dev", "--nodes", size)
	return sites[:len(sites)-1], sites[len(sites)-1]
}

// site is a node or a playground, reached without the browser.
type site struct {
	t         *testing.T
	url       string
	header    http.Header
	transport http.RoundTripper // nil for the default
}

func (s site) with(name, value string) site {
	s.header = http.Header{name: {value}}
	return s
}

// try takes a line such as "GET /v1/status".
func (s site) try(line, body string) (status int, header http.Header, answer string) {
	s.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	must(s.t, err)
	if s.header != nil {
		request.Header, request.Host = s.header, s.header.Get("Host")
	}
	response, err := (&http.Client{Transport: s.transport}).Do(request)
	must(s.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(s.t, err)
	return response.StatusCode, response.Header, string(data)
}

// send outlasts an election, so it is for requests that may be repeated.
func (s site) send(line, body string) string {
	s.t.Helper()
	for deadline := time.Now().Add(patience); ; {
		status, _, answer := s.try(line, body)
		if status < http.StatusMultipleChoices {
			return answer
		}
		if status < http.StatusServiceUnavailable || time.Now().After(deadline) {
			s.t.Fatalf("%s: %d %s", line, status, answer)
		}
	}
}

func answerOf[T any](s site, line, body string) (answer T) {
	s.t.Helper()
	must(s.t, json.Unmarshal([]byte(s.send(line, body)), &answer))
	return answer
}

func (s site) want(line, part string) {
	s.t.Helper()
	if answer := s.send(line, ""); !strings.Contains(answer, part) {
		s.t.Errorf("%s: got %s, want %s in it", line, answer, part)
	}
}

func (s site) wantStatus(line string, want int) {
	s.t.Helper()
	if status, _, answer := s.try(line, ""); status != want {
		s.t.Errorf("%s: got %d %.200s, want %d", line, status, answer, want)
	}
}
