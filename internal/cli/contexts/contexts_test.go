package contexts

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fileOf(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "contexts.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func textOf(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

const byHand = `# my clusters
current: 007 # for now
contexts:
  # the old one
  007:
    endpoints: a:7400, b:7400
    token-file: ~/t
    ca-file: &ca ca.pem
  prod:
    endpoints:
      - c:7400 # east
    ca-file: *ca
`

func TestAFileEditedByHandIsReadAndKeepsItsComments(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(byHand)
	must(t, err)
	for _, text := range []string{byHand, "\ufeff" + strings.ReplaceAll(byHand, "\n", "\r\n"), utf16} {
		path := fileOf(t, text)
		ca := filepath.Join(filepath.Dir(path), "ca.pem")
		want := File{path, "007", []Context{{"007", []string{"a:7400", "b:7400"}, "/home/me/t", ca}, {"prod", []string{"c:7400"}, "", ca}}}
		if got, err := Read(path); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, %v", got, err)
		}
		must(t, Add(path, Context{Name: "no", Endpoints: []string{"[::1]:7400"}}))
		must(t, Use(path, "no"))
		must(t, Use(path, "prod"))
		must(t, Remove(path, "no"))
		if err := Remove(path, "007"); err == nil {
			t.Error("an anchor that is in use was removed")
		}
		if got := textOf(t, path); got != strings.Replace(byHand, "007 #", "prod #", 1) {
			t.Errorf("the file is now:\n%s", got)
		}
	}
}

func TestAFileWithNoContextsTakesOne(t *testing.T) {
	for _, text := range []string{"", "# mine", "---\n", "contexts:\n", "current:\ncontexts: {}\n", "contexts: # mine\n", "current: gone\n"} {
		path := fileOf(t, text)
		must(t, Add(path, Context{Name: "a", Endpoints: []string{"a:1"}}))
		must(t, Use(path, "a"))
		must(t, Remove(path, "a"))
		if file, err := Read(path); err != nil || file.Current != "" || strings.Contains(text, "mine") != strings.Contains(textOf(t, path), "mine") {
			t.Errorf("%q became %q: %v", text, textOf(t, path), err)
		}
	}
}

func TestAMistakeNamesItsLineAndIsNotOverwritten(t *testing.T) {
	for text, want := range map[string]string{
		"contexts:\n  a:\n    token: secret\n":         `line 3: unknown key "token"`,
		"contexts:\n  a:\n  endpoints: a:1\n":          "line 2: a has no endpoints",
		"contexts:\n  a b: {endpoints: a}\n":           `line 2: "a b" is not a valid context name`,
		"contexts:\n  a: {endpoints: a}\n  a:\n":       "line 3: a is on line 2 already",
		"contexts:\n\ta:\n":                            "indent with spaces",
		"contexts:\n  - a\n":                           `line 2: write "key: value" lines`,
		"current: [a]\n":                               "line 1: a single value",
		"current: a\n---\ncurrent: b\n":                "a second document",
		"context:\n":                                   `line 1: unknown key "context"`,
		"#" + strings.Repeat(" ", maxFileBytes) + "\n": "larger than 1 MiB",
	} {
		path := fileOf(t, text)
		err := Use(path, "")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), ": secret") || textOf(t, path) != text {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestCommandsAtOnceLoseNothingAndALinkStays(t *testing.T) {
	const commands = 8
	target, link := fileOf(t, ""), filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(target, link))
	var adding sync.WaitGroup
	for i := range commands {
		adding.Go(func() {
			if err := Add(link, Context{Name: fmt.Sprint("c", i), Endpoints: []string{"a:1"}}); err != nil {
				t.Error(err)
			}
		})
	}
	adding.Wait()
	file, err := Read(target)
	if left, _ := os.ReadDir(filepath.Dir(target)); err != nil || len(file.Contexts) != commands || len(left) != 1 {
		t.Errorf("got %v and %v, in %v", file.Names(), err, left)
	}
}
