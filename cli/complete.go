package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/partmap/partmap/client"
)

const (
	completionTimeout = time.Second
	maxCompletions    = 500
)

// nameSource lists the cluster's names for a shell to complete. A failure gives none.
type nameSource func(ctx context.Context, c *client.Client, prefix string) []string

// addCompletions goes by what the command's help calls each argument and each flag's value.
func (f *clientFlags) addCompletions(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		switch placeholder, _ := pflag.UnquoteUsage(flag); {
		case flag.Name == "map":
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, f.complete(mapNames)) // the flag exists
		case sourceOf(placeholder) != nil:
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, f.complete(sourceOf(placeholder)))
		}
	})
	if cmd.ValidArgsFunction != nil {
		return
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if names := sourceOf(placeholderOf(cmd, len(args))); names != nil {
			return f.complete(names)(cmd, args, prefix)
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

// placeholderOf returns what the usage line calls an argument, counted from 0.
func placeholderOf(cmd *cobra.Command, argument int) string {
	arguments, _, _ := strings.Cut(cmd.Use, " --")
	for i, word := range strings.Fields(arguments)[1:] {
		if word, repeats := strings.CutSuffix(strings.Trim(word, "[]"), "..."); i == argument || repeats {
			return word
		}
	}
	return ""
}

func sourceOf(placeholder string) nameSource {
	switch placeholder {
	case "PARTITION", "NEIGHBOUR":
		return partitionNames
	case "SERVER":
		return serverNames
	case "SERVER,…":
		return lastOfList(serverNames)
	default:
		return nil
	}
}

func (f *clientFlags) complete(names nameSource) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if readVariables(cmd.Flags()) != nil || f.followContext(cmd.Flags()) != nil {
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

// lastOfList completes the name after the last comma, with those that the list lacks.
func lastOfList(source nameSource) nameSource {
	return func(ctx context.Context, c *client.Client, prefix string) (lists []string) {
		start := strings.LastIndex(prefix, ",") + 1
		for _, name := range source(ctx, c, prefix[start:]) {
			if !strings.Contains(","+prefix[:start], ","+name+",") {
				lists = append(lists, prefix[:start]+name)
			}
		}
		return lists
	}
}

func partitionNames(ctx context.Context, c *client.Client, prefix string) (names []string) {
	page, _ := c.Page(ctx, client.Filter{Prefix: prefix}, "", maxCompletions, client.Stale())
	for _, record := range page.Partitions {
		names = append(names, record.Partition)
	}
	return names
}

func serverNames(ctx context.Context, c *client.Client, prefix string) (names []string) {
	list, _ := c.Servers(ctx, client.Stale())
	for _, server := range list.Servers {
		if strings.HasPrefix(server.Name, prefix) && len(names) < maxCompletions {
			names = append(names, server.Name)
		}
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
