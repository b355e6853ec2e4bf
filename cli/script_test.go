package cli

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/cli/mapfile"
	"github.com/partmap/partmap/client"
	"github.com/partmap/partmap/internal/cli/contexts"
)

var updateScripts = flag.Bool("update", false, "rewrite the scripts' golden output")

func TestMain(m *testing.M) {
	if os.Getenv(contexts.PathVariable) == "" {
		os.Setenv(contexts.PathVariable, os.DevNull+"/none") // never the user's own
	}
	testscript.Main(m, map[string]func(){"partmap": func() { os.Exit(Main()) }})
}

// TestScripts runs each script against a node of its own.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:           "testdata/scripts",
		UpdateScripts: *updateScripts,
		Setup:         startNodes,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"transcript": transcript,
			"moves": func(ts *testscript.TestScript, _ bool, args []string) {
				count, err := strconv.Atoi(args[0])
				ts.Check(err)
				for i := range count {
					fmt.Fprintf(ts.Stdout(), "p%d -> s1\n", i)
				}
			},
			"die": func(ts *testscript.TestScript, _ bool, args []string) {
				c, err := client.New(client.Config{Endpoints: []string{ts.Getenv("PARTMAP_ENDPOINTS")}, Timeout: time.Minute})
				ts.Check(err)
				defer c.Close()
				lease, _, err := c.GrantLease(t.Context(), args[0], time.Minute)
				ts.Check(err)
				ts.Check(c.EndLease(t.Context(), lease.ID))
			},
			"await": func(ts *testscript.TestScript, _ bool, args []string) {
				for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
					if text, _ := os.ReadFile(ts.MkAbs(args[0])); strings.Contains(string(text), args[1]) {
						return
					} else if time.Now().After(deadline) {
						ts.Fatalf("%s has only %q", args[0], text)
					}
				}
			},
		},
	})
}

func startNodes(env *testscript.Env) error {
	node, err := startNode(env.WorkDir + "/.data")
	if err != nil {
		return err
	}
	env.Defer(func() { _ = node.Stop() })
	env.Setenv("PARTMAP_ENDPOINTS", node.Address())
	env.Setenv("PARTMAP_TIMEOUT", "1m")
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	for _, code := range []api.Code{api.NoQuorum, api.OutcomeUnknown} {
		failing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(code.Status())
			fmt.Fprintf(w, `{"code":%q,"detail":"no majority answered"}`, code)
		}))
		env.Defer(failing.Close)
		env.Setenv(string(code), failing.URL)
	}
	return nil
}

// transcript runs the "$ " lines of a file in a shell, and prints them with their
// output, their remarks marked "!", and any exit status but 0.
func transcript(ts *testscript.TestScript, _ bool, args []string) {
	script := ""
	for line := range strings.Lines(ts.ReadFile(args[0])) {
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			script += fmt.Sprintf("cat <<'END'\n%sEND\n{ %s} 2>.err; s=$?; sed 's/^/! /' .err; [ $s = 0 ] || echo \"exit $s\"\n", line, command)
		}
	}
	ts.Check(ts.Exec("sh", "-c", script))
	text := ts.ReadFile("stdout")
	text = regexp.MustCompile(`127\.0\.0\.1:\d+`).ReplaceAllString(text, "127.0.0.1:PORT")
	text = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`).ReplaceAllString(text, "2000-01-01T00:00:00Z")
	ts.Check(os.WriteFile(ts.MkAbs("got"), []byte(text), 0o600))
}

func TestBatchesAreCutByBytesToo(t *testing.T) {
	change := api.Change{Partition: "p1", Update: api.Update{Meta: api.Some(map[string]string{"k": strings.Repeat("v", 4000)})}}
	file := mapfile.File{Batch: api.Batch{Changes: slices.Repeat([]api.Change{change}, 9000)}, Lines: make([]int, 9000)}
	batches := splitBatches(file)
	first, _ := json.Marshal(batches[0].Batch)
	if len(batches) != 2 || len(batches[0].Changes)+len(batches[1].Changes) != 9000 || len(first) > api.MaxBodyBytes {
		t.Errorf("got %d batches, the first with %d changes", len(batches), len(batches[0].Changes))
	}
}
