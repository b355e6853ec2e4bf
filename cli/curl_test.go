package cli

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestThePageForCurlHandsAPartitionOver(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	page, err := os.ReadFile("../docs/server-with-curl.md")
	must(t, err)
	node := onNode(t)
	wantRun(t, node, exitDone, "", "set", "p7", "s4")

	script := "trap 'kill $!' EXIT\n"
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(page, -1) {
		script += string(block[1])
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-ec", strings.NewReplacer("127.0.0.1:7400", node, `"10s"`, `"1h"`).Replace(script))
	shell.Dir, shell.Env = t.TempDir(), append(os.Environ(), "no_proxy=*")
	if out, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wantRun(t, node, exitDone, `"server":"s9","address":"10.0.1.9:8080"`, "server", "list", "--json")
	wantRun(t, node, exitDone, "s9", "get", "p7")
}
