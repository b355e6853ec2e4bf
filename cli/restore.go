package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/config"
	"github.com/partmap/partmap/server"
)

const restoreCaution = "Every node of the old cluster must be stopped, and stay so, or both clusters may name owners.\n" +
	"The new revision is the time in microseconds, so a restore trusts its clock."

func newRestoreCommand() *cobra.Command {
	node := newNodeFlags()
	var options server.RestoreOptions
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Prepare a node of a new cluster from a backup",
		Long: "Check a backup, and prepare this node's empty data directory from it. Run it on every node, with the same\n" +
			"backup and with the --config, flags and variables of that node's \"partmap serve\". Then start them as usual.\n" +
			"Without --cluster or --join it makes a cluster of one, which others can join.\n\n" +
			"The new cluster grants no lock or lease until those of the lost one have run out.\n" + restoreCaution,
		Example: "  partmap restore monday.backup --config /etc/partmap/partmap.yaml\n" +
			"  partmap restore monday.backup --data-dir /var/lib/partmap --name A",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := node.readConfig(cmd.Flags()); err != nil {
				return err
			}
			cfg, err := node.settings.ResolveMember()
			if err != nil {
				return usageErrorf("%s", err)
			}
			if options.LongestTTL < api.MinTTL || options.LongestTTL > api.MaxTTL {
				return usageErrorf("--longest-ttl is %v; give %v to %v, or --no-wait", options.LongestTTL, api.MinTTL, api.MaxTTL)
			}
			return restore(cmd, args[0], cfg, options)
		},
	}
	flags := cmd.Flags()
	node.addTo(flags)
	// The rest are taken so that one command line serves both commands, and mean nothing here.
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"config", "name", "data-dir", "cluster", "join"}, flag.Name)
	})
	flags.DurationVar(&options.LongestTTL, "longest-ttl", server.DefaultLongestTTL, "the longest TTL of a lock or lease granted since the backup, which is the least wait")
	flags.BoolVar(&options.NoWait, "no-wait", false, "grant locks and leases at once, because all their old holders are stopped")
	return cmd
}

func restore(cmd *cobra.Command, path string, cfg config.Node, options server.RestoreOptions) error {
	file, err := os.Open(path)
	if err != nil {
		return usageError{err}
	}
	defer file.Close()
	backupFile := struct {
		io.Reader
		io.Seeker
	}{interruptible{file, cmd.Context()}, file}
	restored, err := server.RestoreNode(backupFile, cfg, options, time.Now())
	if cmd.Context().Err() != nil && err != nil {
		return fmt.Errorf("the restore of %s was interrupted; run the same command again", path)
	} else if err != nil {
		return fmt.Errorf("cannot restore %s: %w", path, err)
	}

	printer, notes := newPrinter(cmd, false), cmd.ErrOrStderr()
	backup := fmt.Sprintf("revision %d of %s", restored.Backup.Revision, restored.Backup.Time.UTC().Format(time.RFC3339))
	if cfg.OnlyJoins() {
		fmt.Fprintln(notes, `If every node has only --join, restore one of them with --join "" as well.`)
		return printer.Result(nil, "%s is no founder, so %s stays empty; it gets %s when it joins the restored cluster", cfg.Name, cfg.DataDir, backup)
	}
	fmt.Fprintln(notes, restoreCaution)
	if options.NoWait {
		fmt.Fprintln(notes, "Locks and leases will be granted at once: stop their old holders, or wait out the longest TTL, before you start the node.")
	} else {
		fmt.Fprintf(notes, "No lock or lease will be granted in the first %v, the longest TTL in the backup or --longest-ttl.\n", restored.Wait)
	}
	if founders := len(cfg.Founders); founders > 1 {
		fmt.Fprintln(notes, "Do the same on every other node before you start that one. Start them in any order, with the same settings.")
		return printer.Result(nil, "restored %s into %s; the new cluster starts once %d of its %d founders run", backup, cfg.DataDir, founders/2+1, founders)
	}
	fmt.Fprintf(notes, "This is a cluster of one, in %s. Start it with \"partmap serve\" and the same --name and --data-dir; add the others with --join.\n"+
		"Remove --cluster from their settings, or empty ones that cannot reach this node may found a second cluster.\n", cfg.DataDir)
	return printer.Result(nil, "restored %s as revision %d of the new cluster %s", backup, restored.Revision, restored.ClusterID)
}

// interruptible is a file whose reads fail once ctx has ended.
type interruptible struct {
	io.Reader
	ctx context.Context
}

func (i interruptible) Read(p []byte) (int, error) {
	if err := i.ctx.Err(); err != nil {
		return 0, err
	}
	return i.Reader.Read(p)
}
