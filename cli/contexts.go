package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/cli/contexts"
	"github.com/partmap/partmap/internal/cli/output"
)

func newContextCommand() *cobra.Command {
	return newGroup("context", "Name your clusters, in place of --endpoints, --token-file and --ca-file",
		newContextListCommand(), newContextAddCommand(), newContextUseCommand(), newContextRemoveCommand())
}

// withContexts has a command run with the path of the file of contexts, and reach no cluster.
func withContexts(cmd *cobra.Command, run func(p output.Printer, path string, args []string) error) *cobra.Command {
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := run(newPrinter(cmd, *asJSON), contexts.Path(), args)
		if _, onDisk := errors.AsType[*fs.PathError](err); err == nil || onDisk {
			return err
		}
		return usageError{err}
	}
	return cmd
}

func newContextListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the contexts", Example: "  partmap context list", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions}
	return withContexts(cmd, func(p output.Printer, path string, _ []string) error {
		file, err := contexts.Read(path)
		if err != nil {
			return err
		}
		if p.JSON {
			return p.PrintJSON(file)
		}
		t := output.NewTable("CONTEXT", "CURRENT", "ENDPOINTS", "TOKEN-FILE", "CA-FILE")
		for _, c := range file.Contexts {
			t.Add(c.Name, output.YesOrNo(c.Name == file.Current), strings.Join(c.Endpoints, ","), c.TokenFile, c.CAFile)
		}
		defer remarkIfOverruled(p, file.Current)
		return p.PrintTable(t)
	})
}

func newContextAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "add NAME --endpoints HOST:PORT,…",
		Short:   "Give a name to a cluster's endpoints, and to its files",
		Long:    "Save the endpoints, and the paths of the files. Without --endpoints, it saves what the three variables say.",
		Example: "  partmap context add prod --endpoints a:7400,b:7400,c:7400 --token-file prod.token --ca-file ca.pem",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	f, flags := clientFlags{timeout: api.DefaultTimeout}, cmd.Flags()
	f.addClusterFlags(flags, nil)
	mustGive(cmd, "endpoints")
	return withContexts(cmd, func(p output.Printer, path string, args []string) error {
		for name, file := range map[string]*string{"token-file": &f.tokenFile, "ca-file": &f.caFile} {
			var err error
			if onCommandLine(flags, "endpoints") && !onCommandLine(flags, name) {
				*file = "" // the variable belongs with the variable's endpoints
			} else if *file != "" {
				if *file, err = filepath.Abs(*file); err != nil {
					return err
				}
			}
		}
		c, err := f.connect() // which checks them all, and sends nothing
		if err != nil {
			return usageError{err}
		}
		c.Close()
		added := contexts.Context{Name: args[0], TokenFile: f.tokenFile, CAFile: f.caFile}
		for _, endpoint := range f.endpoints {
			added.Endpoints = append(added.Endpoints, strings.TrimSpace(endpoint))
		}
		if err := api.CheckName("context", added.Name); err != nil {
			return err
		}
		if err := contexts.Add(path, added); err != nil {
			return err
		}
		defer p.Remark(`Give --context %s, or make it the default with "partmap context use %[1]s".`, added.Name)
		return p.Result(added, "context %s added to %s", added.Name, path)
	})
}

func newContextUseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "use NAME",
		Short:   "Send the commands that name no cluster to this one; \"\" is none",
		Example: "  partmap context use prod\n  partmap context use \"\"",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: firstArgument(contextNames),
	}
	return withContexts(cmd, func(p output.Printer, path string, args []string) error {
		if err := contexts.Use(path, args[0]); err != nil {
			return err
		}
		defer remarkIfOverruled(p, args[0])
		return p.Result(struct {
			Current string `json:"current"`
		}{args[0]}, "the current context is %s", cmp.Or(args[0], "none"))
	})
}

func newContextRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "remove NAME", Short: "Forget a context, and leave its files alone", Example: "  partmap context remove staging",
		Args: cobra.ExactArgs(1), ValidArgsFunction: firstArgument(contextNames),
	}
	return withContexts(cmd, func(p output.Printer, path string, args []string) error {
		if err := contexts.Remove(path, args[0]); err != nil {
			return err
		}
		return p.Result(deletion{Deleted: args[0]}, "context %s removed", args[0])
	})
}

// remarkIfOverruled keeps a user from believing that commands go to the current context when they do not.
func remarkIfOverruled(p output.Printer, current string) {
	for _, variable := range []string{variableOf("context"), variableOf("endpoints")} {
		if value := os.Getenv(variable); current != "" && value != "" && value != current {
			p.Remark("Warning: %s is set, and comes before the current context; unset it to use %s.", variable, current)
		}
	}
}

func contextNames(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	file, _ := contexts.Read(contexts.Path()) // a broken file has none to offer
	return file.Names(), cobra.ShellCompDirectiveNoFileComp
}
