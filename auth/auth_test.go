package auth_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/auth"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t *testing.T, text string) (path string) {
	path = filepath.Join(t.TempDir(), "tokens.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func open(t *testing.T, path string) *auth.File {
	t.Helper()
	file, err := auth.Open(path, slog.New(slog.DiscardHandler))
	must(t, err)
	return file
}

func hashLine(secret string) string {
	return fmt.Sprintf("    sha256: %x\n", sha256.Sum256([]byte(secret)))
}

// ops is four lines, and lets the secret "ops-secret" in.
func ops() string { return "tokens:\n  - name: ops\n    role: admin\n" + hashLine("ops-secret") }

func TestCreatedTokenIsAcceptedAndItsSecretIsNotStored(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tokens.yaml")
	token := auth.Token{Name: "007", Role: auth.Write, Maps: []string{"orders", "null", "1e3", "a:"}}
	secret, err := auth.Create(path, token)
	must(t, err)
	file := open(t, path)
	if got := file.Authenticate(secret); !reflect.DeepEqual(got, &token) {
		t.Errorf("got %+v", got)
	}
	for _, wrong := range []string{"", secret[:len(secret)-1], secret + "A", fmt.Sprintf("%x", sha256.Sum256([]byte(secret)))} {
		if file.Authenticate(wrong) != nil {
			t.Errorf("%q was accepted", wrong)
		}
	}
	text, _ := os.ReadFile(path)
	if info, _ := os.Stat(path); strings.Contains(string(text), secret) || info.Mode().Perm() != 0o600 {
		t.Errorf("the file has mode %v, and holds\n%s", info.Mode(), text)
	}
}

func TestCreateKeepsTheFilesTokensCommentsModeAndLink(t *testing.T) {
	for _, text := range []string{"# on call\n" + ops(), "# on call\n", "# on call\ntokens: []", "tokens: [] # on call", "# on call\n" + strings.TrimSpace(ops())} {
		path := save(t, text)
		must(t, os.Chmod(path, 0o640))
		must(t, os.Symlink(path, path+".link"))
		secret, err := auth.Create(path+".link", auth.Token{Name: "app", Role: auth.Read})
		must(t, err)
		file := open(t, path)
		after, _ := os.ReadFile(path)
		info, _ := os.Stat(path)
		if file.Authenticate(secret) == nil || strings.Contains(text, "ops") != (file.Authenticate("ops-secret") != nil) ||
			!strings.Contains(string(after), "# on call") || info.Mode().Perm() != 0o640 {
			t.Errorf("%q became %v\n%s", text, info.Mode(), after)
		}
	}
}

func TestRefusedCreateLeavesTheFileAlone(t *testing.T) {
	path := save(t, ops())
	for _, token := range []auth.Token{
		{Name: "ops", Role: auth.Read}, {Name: "a b", Role: auth.Read}, {Name: "app", Role: "root"}, {Name: "app", Role: auth.Read, Maps: []string{""}},
		{Name: "app", Role: auth.Backup, Maps: []string{"orders"}},
	} {
		if _, err := auth.Create(path, token); !errors.Is(err, api.InvalidRequest) {
			t.Errorf("%+v: got %v", token, err)
		}
	}
	other := save(t, "listen: here\n")
	_, err := auth.Create(other, auth.Token{Name: "app", Role: auth.Read})
	text, _ := os.ReadFile(path)
	otherText, _ := os.ReadFile(other)
	if err == nil || string(text) != ops() || string(otherText) != "listen: here\n" {
		t.Errorf("got %v, %q and %q", err, text, otherText)
	}
}

func TestTokensMadeAtOnceAreAllKept(t *testing.T) {
	path, secrets := save(t, ""), make([]string, 8)
	var makers sync.WaitGroup
	for i := range secrets {
		makers.Go(func() { secrets[i], _ = auth.Create(path, auth.Token{Name: fmt.Sprint("t", i), Role: auth.Read}) })
	}
	makers.Wait()
	for i, secret := range secrets {
		if open(t, path).Authenticate(secret) == nil {
			t.Errorf("token %d is lost", i)
		}
	}
}

func TestFileAsEditorsSaveItIsRead(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(ops())
	must(t, err)
	for _, text := range []string{"\ufeff" + ops(), strings.ReplaceAll(ops(), "\n", " \r\n"), "---\n" + ops(), wide} {
		if open(t, save(t, text)).Authenticate("ops-secret") == nil {
			t.Errorf("%q lets nobody in", text)
		}
	}
}

func TestBadFileIsRefusedWithItsLineAndWithoutItsSecrets(t *testing.T) {
	const app = "  - name: app\n    role: read\n"
	for text, want := range map[string]string{
		"":                                           "empty",
		"partmap_SECRET\n":                           "line 1: expected the keys tokens",
		"tokens:\n":                                  "line 1: tokens must be a list",
		ops() + "\t- name: app\n":                    "line 4",
		ops() + "---\n" + ops():                      "second YAML document",
		ops() + "    map: [orders]\n":                "line 5: unknown key",
		ops() + "    partmap_SECRET: x\n":            "line 5: unknown key",
		ops() + "    name: app\n":                    "line 5: name appears twice",
		ops() + "    maps: []\n":                     "line 5: maps must be a list",
		ops() + "    maps:\n":                        "line 5: maps must be a list",
		ops() + "    maps: orders\n":                 "line 5: maps must be a list",
		ops() + "    maps: [a, null]\n":              "line 5: maps must be a list",
		ops() + "    maps: [a b]\n":                  `line 5: "a b" is not a valid map name`,
		ops() + app:                                  "line 5: this token needs one sha256",
		ops() + app + "    sha256: partmap_SECRET\n": "line 7: sha256 must be",
		ops() + app + hashLine(""):                   "line 7: this is the hash of an empty secret",
		ops() + app + hashLine("ops-secret"):         "line 5: a token above has the same sha256",
		ops() + strings.TrimPrefix(ops(), "tokens:"): "line 6: a token above is named ops",
		strings.Replace(ops(), "admin", "Admin", 1):  "line 3: the role must be read, write or admin",
		ops() + strings.Repeat("#", 1<<20):           "limit of 1 MiB",
	} {
		path := save(t, text)
		_, err := auth.Open(path, nil)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%.300q: got %v, want %s", text, err, want)
		}
	}
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) { l <- string(line); return len(line), nil }

func TestChangesArePickedUpAndABadFileKeepsTheEarlierTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, log := save(t, ops()), make(logLines, 100)
		file, err := auth.Open(path, slog.New(slog.NewTextHandler(log, nil)))
		must(t, err)
		go file.Run(t.Context())
		after := func(change error, accepted bool, logged string) {
			t.Helper()
			must(t, change)
			time.Sleep(5 * time.Second)
			synctest.Wait()
			if got := file.Authenticate("ops-secret") != nil; got != accepted || len(log) != 1 {
				t.Fatalf("accepted %t, with %d lines of log", got, len(log))
			}
			if line := <-log; !strings.Contains(line, logged) {
				t.Errorf("logged %s, want %s", line, logged)
			}
		}
		secret, err := auth.Create(path, auth.Token{Name: "app", Role: auth.Read})
		if file.Authenticate(secret) == nil {
			t.Error("a new token has to wait")
		}
		after(err, true, "tokens=2")
		after(os.WriteFile(path, nil, 0o600), true, "empty")
		after(os.WriteFile(path, []byte("tokenz: []"), 0o600), true, "line 1")
		after(os.Remove(path), true, "no such file")
		after(os.WriteFile(path, []byte("tokens: []"), 0o600), false, "tokens=0")
	})
}

func TestLimitedTokenCoversOnlyLocksNamedForItsMaps(t *testing.T) {
	token := auth.Token{Maps: []string{"carts", "orders"}}
	for lock, want := range map[string]bool{"orders": true, "orders:rebalancer": true, "orders2": false, "orders-eu:x": false, "x:orders": false} {
		if token.CoversLock(lock) != want || !new(auth.Token).CoversLock(lock) {
			t.Errorf("%s: want %t", lock, want)
		}
	}
}

func TestALockBelongsToOneMapThoughMapNamesHaveColons(t *testing.T) {
	for lock, owner := range map[string]string{"a": "a", "a:x": "a", "a:b": "a", "a:b:x": "a:b", "a::x": "a:", "a:b:x:y": "a:b:x"} {
		for _, name := range []string{"a", "a:", "a:b", "a:b:x"} {
			if token := (auth.Token{Maps: []string{name}}); token.CoversLock(lock) != (name == owner) {
				t.Errorf("lock %s, a token for map %s: want %t", lock, name, name == owner)
			}
		}
	}
}
