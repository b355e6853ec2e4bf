// Package cli is the partmap command: its flags, output and exit statuses. It
// reaches a cluster only through package client, and starts one only through
// package server. Runs share nothing, so any number may be under way at once.
// It is not promised to other Go programs.
package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/partmap/partmap/internal/cli/supervise"
)

// Main runs the process's command line, and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	return Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// Run runs one command line until it is done or ctx ends, and returns its exit status.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	// Cobra's errors have no type to test for, so any error that comes before this
	// hook has succeeded is taken as wrong usage.
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := readVariables(cmd.Flags())
		if err == nil {
			err = cmd.ValidateRequiredFlags()
		}
		if err == nil {
			err = cmd.ValidateFlagGroups()
		}
		parsed = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	if status, passed := errors.AsType[supervise.ExitStatus](err); passed {
		return int(status)
	}
	if !parsed {
		err = usageErrorf("%s\nUsage: %s; --help says more", strings.TrimSpace(err.Error()), cmd.UseLine())
	}
	if _, logged := errors.AsType[loggedError](err); !logged {
		printFailure(stderr, err, wantsJSON(cmd, args, parsed))
	}
	return exitStatus(err)
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "partmap COMMAND",
		Short: "Keep track of which server owns each partition",
		Long: "partmap keeps track of which server owns each partition, on a cluster that survives failures.\n\n" +
			"Every flag has a variable: --data-dir is PARTMAP_DATA_DIR. A flag beats its variable.",
		Example:       "  partmap dev\n  partmap set p7 s4\n  partmap get p7",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("partmap {{.Version}}\n")
	root.SetFlagErrorFunc(blameCommandFirst)
	root.AddCommand(
		newContextCommand(), newDevCommand(), newServeCommand(), newRestoreCommand(), newKeygenCommand(), newTokenCommand(),
		newGetCommand(), newSetCommand(), newDeleteCommand(), newListCommand(), newLocateCommand(),
		newApplyCommand(), newExportCommand(), newWatchCommand(), newHistoryCommand(), newLogCommand(), newDiffCommand(), newUndoCommand(), newRoutersCommand(),
		newMapCommand(), newServerCommand(), newPlanCommand(), newRebalanceCommand(), newDrainCommand(), newHandoffCommand(), newLockCommand(),
		newAutopilotCommand(), newTopCommand(), newSplitCommand(), newMergeCommand(), newAgentCommand(), newProxyCommand(),
		newStatusCommand(), newDoctorCommand(), newMemberCommand(), newUpgradeCommand(), newVerifyCommand(), newBackupCommand(), newInspectCommand(), newLabCommand(), newVersionCommand(),
	)
	return root
}
