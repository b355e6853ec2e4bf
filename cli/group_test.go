package cli

import (
	"strings"
	"testing"
)

func TestEveryGroupBlamesAMisspeltCommandAndNotItsFlags(t *testing.T) {
	t.Parallel()
	for _, group := range newRootCommand().Commands() {
		for _, command := range group.Commands() {
			// Where the group takes an argument of its own, the misspelt command may be that.
			slip := command.Name() + "x"
			if group.ValidateArgs([]string{slip}) != nil {
				wantRun(t, "unused", exitUsage, `unknown command "`+slip+`" for "partmap `+group.Name()+`". Did you mean `+command.Name()+"?", group.Name(), slip)
			}
		}
	}
	var out strings.Builder
	if Run(t.Context(), []string{"server", "--endpoints", "unused", "lst"}, nil, &out, &out); !strings.Contains(out.String(), "Did you mean list?") {
		t.Errorf("with the flag first: %s", &out)
	}
}
