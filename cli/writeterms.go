package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
)

// writeTerms are the flags on which one partition is written: its conditions, its reason, and force.
type writeTerms struct {
	flags           *pflag.FlagSet
	owner, reason   string
	epoch, revision uint64
	fence           func() *api.Fence
	force           *bool
}

func addWriteTerms(cmd *cobra.Command) *writeTerms {
	t := &writeTerms{flags: cmd.Flags(), fence: fenceFlags(cmd), force: forceFlag(cmd)}
	t.flags.StringVar(&t.owner, "if-owner", "", "only if `SERVER`, or \""+api.NobodyText+"\", owns it now")
	t.flags.Uint64Var(&t.epoch, "if-epoch", 0, "only if its epoch is `N`")
	t.flags.Uint64Var(&t.revision, "if-revision", 0, "only if it last changed at revision `N`; 0 means that it does not exist")
	t.flags.StringVar(&t.reason, "reason", "", "the `TEXT` that history shows")
	return t
}

// writeFlags adds those flags, and returns what they mean for a write.
func writeFlags(cmd *cobra.Command) func() []client.WriteOption { return addWriteTerms(cmd).options }

func (t *writeTerms) options() []client.WriteOption {
	options := []client.WriteOption{client.Reason(t.reason)}
	if *t.force {
		options = append(options, client.Force())
	}
	if fence := t.fence(); fence != nil {
		options = append(options, client.IfLocked(*fence))
	}
	if t.owner == api.NobodyText {
		options = append(options, client.IfUnowned())
	} else if t.flags.Changed("if-owner") {
		options = append(options, client.IfOwner(t.owner))
	}
	if t.flags.Changed("if-epoch") {
		options = append(options, client.IfEpoch(api.Revision(t.epoch)))
	}
	if t.flags.Changed("if-revision") {
		options = append(options, client.IfRevision(api.Revision(t.revision)))
	}
	return options
}

// batch is the same write as a batch, which alone can be tried.
func (t *writeTerms) batch(partition string, update api.Update) (api.Batch, error) {
	conditions := api.Conditions{IfEpoch: given(t.flags, "if-epoch", api.Revision(t.epoch)), IfRevision: given(t.flags, "if-revision", api.Revision(t.revision))}
	if t.owner == api.NobodyText {
		conditions.IfOwner = api.Some(api.Nobody)
	} else if conditions.IfOwner = given(t.flags, "if-owner", api.Owner(t.owner)); conditions.IfOwner.Set {
		if err := api.CheckName("server", t.owner); err != nil {
			return api.Batch{}, err
		}
	}
	return api.Batch{Changes: []api.Change{{Partition: partition, Update: update, Conditions: conditions}}, Reason: t.reason, Lock: t.fence(), Force: *t.force}, nil
}
