package cli

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/partmap/partmap/config"
	"github.com/partmap/partmap/server"
)

func startNode(dir string) (*server.Server, error) {
	settings := config.Defaults()
	settings.Listen, settings.PeerListen, settings.DataDir = "127.0.0.1:0", "127.0.0.1:0", dir
	cfg, err := settings.Resolve()
	if err != nil {
		return nil, err
	}
	return server.Start(cfg, server.Options{})
}

// onNode returns the address of a new node.
func onNode(t *testing.T) string {
	node, err := startNode(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, node.Stop()) })
	return node.Address()
}

func onFake(t *testing.T, handler http.HandlerFunc) string {
	fake := httptest.NewServer(handler)
	t.Cleanup(fake.Close)
	return fake.URL
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantRun expects an exit status, and a phrase in the output or the remarks.
func wantRun(t *testing.T, endpoint string, status int, phrase string, args ...string) {
	t.Helper()
	var out strings.Builder
	got := Run(t.Context(), append(args, "--endpoints", endpoint, "--timeout", "1m"), nil, &out, &out)
	if got != status || !strings.Contains(out.String(), phrase) {
		t.Fatalf("%v gave status %d, want %d and %q:\n%s", args, got, status, phrase, &out)
	}
}

func TestABadBackupNeverReplacesAGoodOne(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "saved")
	wantRun(t, onNode(t), exitDone, "holds revision", "backup", path)
	good, err := os.ReadFile(path)
	must(t, err)
	flipped := bytes.Clone(good)
	flipped[len(good)-6] ^= 1
	for _, bad := range [][]byte{nil, good[:len(good)-1], flipped, []byte("<html>Please sign in</html>")} {
		wantRun(t, onFake(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(bad) }), exitFailed, "was not written", "backup", path)
	}
	wantRun(t, onFake(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(good[:10])
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}), exitUnavailable, "broke off", "backup", path)
	kept, _ := os.ReadFile(path)
	if files, _ := os.ReadDir(dir); len(files) != 1 || !bytes.Equal(kept, good) {
		t.Errorf("the directory holds %v, and the backup has %d of %d bytes", files, len(kept), len(good))
	}
}

func TestVerifyFailsUnlessAllMembersAgree(t *testing.T) {
	for phrase, answer := range map[string]string{
		"the state of C differs": `{"consistent":false,"complete":true,"members":[{"name":"C","reported":true,"differs":true}]}`,
		"B gave no hash":         `{"consistent":true,"complete":false,"members":[{"name":"B"}]}`,
	} {
		node := onFake(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, answer) })
		wantRun(t, node, exitFailed, phrase, "verify")
		wantRun(t, node, exitFailed, phrase, "verify", "--json")
	}
}
