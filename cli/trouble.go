package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
)

// troubleFlag is the --health of a list, or is "" if that was left out.
type troubleFlag struct {
	trouble api.Trouble
	check   func(api.Trouble) error
}

// healthFlag adds --health, with a variable of its own, since PARTMAP_HEALTH is the agent's path.
func healthFlag(cmd *cobra.Command, variable string, check func(api.Trouble) error, kinds ...api.Trouble) *troubleFlag {
	var names []string
	for _, kind := range kinds {
		names = append(names, string(kind))
	}
	f := &troubleFlag{check: check}
	cmd.Flags().Var(f, "health", "only those with this `KIND` of trouble: "+oneOf(names))
	_ = cmd.Flags().SetAnnotation("health", ownVariable, []string{variable}) // the flag exists
	_ = cmd.RegisterFlagCompletionFunc("health", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
	return f
}

func (f *troubleFlag) Set(text string) error {
	f.trouble = api.Trouble(text)
	return f.check(f.trouble)
}

func (f *troubleFlag) String() string { return string(f.trouble) }
func (*troubleFlag) Type() string     { return "KIND" }

// explain takes the error of the list.
func (f *troubleFlag) explain(ctx context.Context, c connection, err error) error {
	if f.trouble == "" {
		return err
	}
	return c.explainOldNodes(ctx, "--health", err)
}

// deadServers is for marks on a list, which is still worth printing without them.
func (c connection) deadServers(ctx context.Context, consistency []client.ReadOption) map[string]bool {
	list, err := c.Servers(ctx, consistency...)
	if err != nil {
		c.Remark("Dead owners are not marked, since the servers could not be read: %v", err)
	}
	dead := map[string]bool{}
	for _, server := range list.Servers {
		dead[server.Name] = server.Dead()
	}
	return dead
}

// marks has no spaces, so that a row splits into as many fields as any other.
func marks(record api.Record, ownerIsDead bool) string {
	var all []string
	if ownerIsDead {
		all = append(all, string(api.TroubleDeadOwner))
	}
	if record.Handoff != nil {
		all = append(all, "handoff_to="+record.Handoff.To)
	}
	return strings.Join(all, ",")
}
