package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/partmap/partmap/client"
)

const (
	completionTimeout = time.Second
	maxCompletions    = 500
)

// nameSource lists the cluster's names for a shell to complete. A failure gives none.
type nameSource func(ctx context.Context, c *client.Client, prefix string) []string

func (f *clientFlags) complete(names nameSource) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if readVariables(cmd.Flags()) != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		f.timeout = completionTimeout
		c, err := f.connect()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		defer c.Close()
		return names(cmd.Context(), c, prefix), cobra.ShellCompDirectiveNoFileComp
	}
}

func firstArgument(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, prefix)
	}
}

func partitionNames(ctx context.Context, c *client.Client, prefix string) (names []string) {
	page, _ := c.Page(ctx, client.Filter{Prefix: prefix}, "", maxCompletions, client.Stale())
	for _, record := range page.Partitions {
		names = append(names, record.Partition)
	}
	return names
}

func mapNames(ctx context.Context, c *client.Client, _ string) (names []string) {
	list, _ := c.Maps(ctx, client.Stale())
	for _, m := range list.Maps {
		names = append(names, m.Name)
	}
	return names
}
