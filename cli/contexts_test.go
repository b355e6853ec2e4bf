package cli

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/partmap/partmap/internal/cli/contexts"
)

func TestATokenGoesOnlyToItsOwnCluster(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv(contexts.PathVariable, filepath.Join(t.TempDir(), "contexts.yaml"))
	var addresses []string
	for _, name := range []string{"prod", "test", "other"} {
		// Each cluster answers with its name, and the token that it was sent.
		address := onFake(t, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, `{"locks":[{"holder":"%s:%s"}]}`, name, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		})
		addresses = append(addresses, "$"+name, address)
		must(t, os.WriteFile(name+".token", []byte(name), 0o600))
	}
	for _, c := range []struct{ variables, line, want string }{
		{"", "context add prod --endpoints $prod --token-file prod.token", "added"},
		{"TOKEN_FILE=other.token", "context add test --endpoints $test", "added"},
		{"ENDPOINTS=$other TOKEN_FILE=other.token", "context add other", "added"},
		{"", "lock list --context other", "other:other\n"},
		{"", "context use prod", "is prod"},
		{"", "lock list", "prod:prod\n"},
		{"", "lock list --context test", "test:\n"},
		{"", "lock list --endpoints $other", "other:\n"},
		{"CONTEXT=test", "lock list", "test:\n"},
		{"CONTEXT=test", "lock list --context prod", "prod:prod\n"},
		{"CONTEXT=prod", "lock list --endpoints $other", "other:\n"},
		{"ENDPOINTS=$other", "lock list", "other:\n"},
		{"ENDPOINTS=$other TOKEN_FILE=other.token", "lock list", "other:other\n"},
		{"ENDPOINTS=$other TOKEN_FILE=other.token CA_FILE=other.pem", "lock list --context test", "test:\n"},
		{"", "lock list --context prod --token-file test.token", "prod:test\n"},
		{"", "lock list --context prod --endpoints $other", "leave one out"},
		{"", "lock list --context=", "--context is empty"},
		{"", "lock list --token-file other.token", "the current context is prod, but --token-file"},
		{"TOKEN_FILE=other.token", "lock list", "the current context is prod, but PARTMAP_TOKEN_FILE"},
		{"CA_FILE=other.pem", "lock list", "the current context is prod, but PARTMAP_CA_FILE"},
		{"CONTEXT=prod ENDPOINTS=$other", "lock list", "PARTMAP_CONTEXT is prod, but PARTMAP_ENDPOINTS"},
		{"CONTEXT=gone", "lock list", `there is no context "gone"`},
	} {
		t.Run(c.variables+" "+c.line, func(t *testing.T) {
			words := func(text string) []string { return strings.Fields(strings.NewReplacer(addresses...).Replace(text)) }
			for _, variable := range words("CONTEXT= ENDPOINTS= TOKEN_FILE= CA_FILE= " + c.variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv("PARTMAP_"+name, value)
			}
			var out strings.Builder
			if Run(t.Context(), words(c.line), nil, &out, &out); !strings.Contains(out.String(), c.want) {
				t.Errorf("got %q, want %q", &out, c.want)
			}
		})
	}
}
