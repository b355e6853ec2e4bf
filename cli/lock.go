package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
	"github.com/partmap/partmap/internal/cli/output"
	"github.com/partmap/partmap/internal/cli/supervise"
)

func newLockCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lock NAME -- COMMAND [ARGUMENT...] | list",
		Short: "Run a command while holding a lock, or list the locks",
		Long: "Wait for a lock, run a command, and exit as it did. The command gets PARTMAP_LOCK and PARTMAP_LOCK_TOKEN,\n" +
			"which fence the writes of any partmap command in it. The lock is kept until the command and its children\n" +
			"have all ended. If it may be lost, they are stopped.\n\n" +
			"With no command, \"lock list\" shows the locks that are held.",
		Example: "  partmap lock rebalancer -- partmap rebalance --handoff\n  partmap lock nightly --wait 0s -- ./compact.sh\n  partmap lock list",
		Args: func(cmd *cobra.Command, args []string) error {
			if listsLocks(cmd, args) || cmd.ArgsLenAtDash() == 1 && len(args) > 1 {
				return nil
			}
			suggestion := ""
			if len(args) == 1 {
				suggestion = didYouMean(args[0], []string{"list"})
			}
			return errors.New("give the lock's name, then --, then the command" + suggestion)
		},
		ValidArgsFunction: firstArgument(cobra.FixedCompletions([]string{"list"}, cobra.ShellCompDirectiveNoFileComp)),
	}
	var config client.LockConfig
	flags := cmd.Flags()
	flags.DurationVar(&config.TTL, "ttl", api.DefaultTTL, "how long the lock outlives this process if it dies")
	flags.StringVar(&config.Holder, "holder", "", "the `TEXT` that tells others who has the lock (default HOST:PID)")
	wait := flags.Duration("wait", 0, "how long to wait for the lock; 0s is not at all (default: until it is free)")
	consistency := staleFlag(cmd)
	flags.Lookup("stale").Usage = "list from one node's own copy, even without a majority"
	return withClient(cmd, api.DefaultTimeout, func(c connection, args []string) error {
		if listsLocks(cmd, args) {
			return c.listLocks(cmd.Context(), consistency())
		}
		if config.TTL <= 0 || *wait < 0 {
			return usageErrorf("--ttl is %v and --wait %v; give a --ttl of 1s to 1h, and a --wait of 0s or more", config.TTL, *wait)
		}
		child := exec.Command(args[1], args[2:]...)
		if _, err := exec.LookPath(args[1]); err != nil {
			return usageError{err}
		}
		if config.Margin = config.TTL / 5; config.Holder == "" {
			config.Holder = thisProcess()
		}
		lock, err := takeLock(cmd.Context(), c, args[0], config, given(flags, "wait", *wait))
		if err != nil {
			return err
		}
		child.Stdin, child.Stdout, child.Stderr = cmd.InOrStdin(), c.Stdout, c.Stderr
		child.Env = append(c.environment(), "PARTMAP_LOCK="+args[0], "PARTMAP_LOCK_TOKEN="+output.Decimal(lock.Fence().Token))
		err = supervise.Run(cmd.Context(), child, supervise.Claim{Name: "lock " + args[0], Held: lock.Context(), Expiry: lock.Expiry})
		if failed := lock.Unlock(context.WithoutCancel(cmd.Context())); failed != nil && !errors.Is(failed, client.ErrLeaseLost) {
			c.Remark("Lock %s is left to expire: %v", args[0], failed)
		}
		return err
	})
}

// listsLocks tells "lock list" from a command under a lock of that name, which a subcommand could not.
func listsLocks(cmd *cobra.Command, args []string) bool {
	return cmd.ArgsLenAtDash() < 0 && len(args) == 1 && args[0] == "list"
}

func (c connection) listLocks(ctx context.Context, options []client.ReadOption) error {
	list, err := c.Locks(ctx, options...)
	if err != nil {
		return err
	}
	if c.JSON {
		return c.PrintJSON(list)
	}
	t := output.NewTable("LOCK", "TOKEN", "TTL", "HOLDER")
	for _, lock := range list.Locks {
		t.Add(lock.Name, output.Decimal(lock.Token), time.Duration(lock.TTL).String(), lock.Holder)
	}
	return c.PrintTable(t)
}

// thisProcess names a lock's holder, for people to read.
func thisProcess() string {
	host, _ := os.Hostname()
	return fmt.Sprint(host, ":", os.Getpid())
}

func takeLock(ctx context.Context, c connection, name string, config client.LockConfig, wait api.Optional[time.Duration]) (*client.Lock, error) {
	lock, held := c.TryLock(ctx, name, config)
	problem, _ := errors.AsType[*api.Problem](held)
	if !errors.Is(held, client.ErrLockHeld) || wait.Set && wait.Value == 0 {
		return lock, held
	}
	if problem.Token == 0 { // nobody holds it, as after a restore
		cause, _, _ := strings.Cut(problem.Error(), ";")
		c.Remark("Waiting for lock %s: %s.", name, cause)
	} else {
		c.Remark("Waiting for lock %s, which %s holds.", name, cmp.Or(problem.Holder, "another"))
	}
	if wait.Set {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, wait.Value)
		defer cancel()
	}
	lock, err := c.Lock(ctx, name, config)
	if err != nil && ctx.Err() != nil && !errors.Is(err, client.ErrOutcomeUnknown) {
		return nil, held
	}
	return lock, err
}

// fenceFlags adds the flags whose variables the lock command sets.
func fenceFlags(cmd *cobra.Command) func() *api.Fence {
	flags := cmd.Flags()
	name := flags.String("lock", "", "only while --lock-token holds the lock `NAME`")
	token := flags.Uint64("lock-token", 0, "the `TOKEN` that came with --lock")
	cmd.MarkFlagsRequiredTogether("lock", "lock-token")
	return func() *api.Fence {
		if !flags.Changed("lock") {
			return nil
		}
		return &api.Fence{Name: *name, Token: api.Revision(*token)}
	}
}
