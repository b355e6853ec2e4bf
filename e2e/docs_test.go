package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func readPage(t *testing.T, path string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join("..", path))
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func codeBlocks(page, language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// runExamples runs a page's shell blocks, in order. Every command must succeed,
// and a line that is all comment must be a line of its block's output.
func runExamples(t *testing.T, page, endpoint string) {
	t.Helper()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("curl is not installed")
	}
	const prelude = "set -e\npartmap() { \"$PROGRAM\" \"$@\"; }\ncurl() { command curl -sSf --noproxy '*' \"$@\"; }\n"
	shown := 0
	for _, block := range codeBlocks(page, "sh") {
		if strings.HasPrefix(block, "go ") {
			continue // it starts the cluster, and these tests
		}
		shell := exec.CommandContext(t.Context(), "sh", "-c", prelude+block)
		shell.Env = append(os.Environ(), "PROGRAM="+executable, "PARTMAP_ENDPOINTS="+endpoint)
		out, err := shell.CombinedOutput()
		if err != nil {
			t.Fatalf("%s\nfailed with %v:\n%s", block, err, out)
		}
		for _, want := range regexp.MustCompile(`(?m)^# (.*)$`).FindAllStringSubmatch(block, -1) {
			if shown++; !strings.Contains("\n"+string(out), "\n"+want[1]+"\n") {
				t.Errorf("%s\nprinted instead:\n%s", block, out)
			}
		}
	}
	if shown == 0 {
		t.Error("the page shows no output to compare")
	}
}

func TestTheServerOfTheClientsManualCompiles(t *testing.T) {
	t.Parallel()
	blocks := codeBlocks(readPage(t, "docs/client.md"), "go")
	whole := slices.IndexFunc(blocks, func(block string) bool { return strings.HasPrefix(block, "package main") })
	if whole < 0 {
		t.Fatal("the page has no whole program")
	}
	path := filepath.Join(t.TempDir(), "main.go")
	must(t, os.WriteFile(path, []byte(blocks[whole]), 0o600))
	if out, err := exec.CommandContext(t.Context(), "go", "vet", path).CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, out)
	}
}

func TestTheExamplesOfTheReadmeWork(t *testing.T) {
	t.Parallel()
	_, lines := startDev(t)
	first, second := strings.Split(lines[0], "/")[2], strings.Split(lines[1], "/")[2]
	page := strings.NewReplacer("localhost:7400", first, "localhost:7410", second).Replace(readPage(t, "README.md"))
	runExamples(t, page, first)

	program := filepath.Join(t.TempDir(), "main.go")
	source := fmt.Sprintf(`package main
		import ("context"; "fmt"; "github.com/partmap/partmap/client")
		func main() { ctx := context.Background(); %s; fmt.Print(route.Owner, " ", ok, err) }`, codeBlocks(page, "go")[0])
	if err := os.WriteFile(program, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.CommandContext(t.Context(), "go", "run", program).CombinedOutput(); err != nil || string(out) != "s4 true <nil>" {
		t.Errorf("the Go example printed %q, with %v", out, err)
	}
}

func TestTheExamplesOfTheAPIPageWork(t *testing.T) {
	t.Parallel()
	address := startCluster(t, 3, direct).leader().address
	runExamples(t, strings.ReplaceAll(readPage(t, "docs/api.md"), "localhost:7400", address), address)
}

// anchors returns the names by which a link reaches a page's headings.
func anchors(page string) (names []string) {
	prose := regexp.MustCompile("(?ms)^```.*?^```").ReplaceAllString(page, "")
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(prose, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

func TestEveryLinkInTheDocsLeadsToAFileAndItsHeading(t *testing.T) {
	pages, _ := filepath.Glob("../docs/*.md")
	for _, path := range append(pages, "../README.md", "../CONTRIBUTING.md") {
		path = strings.TrimPrefix(path, "../")
		for _, link := range regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(readPage(t, path), -1) {
			target, anchor := path, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			if _, err := os.Stat(filepath.Join("..", target)); err != nil {
				t.Errorf("%s links to %s: %v", path, link[1], err)
			} else if anchor != "" && !slices.Contains(anchors(readPage(t, target)), anchor) {
				t.Errorf("%s links to #%s, and %s has no such heading", path, anchor, target)
			}
		}
	}
}
