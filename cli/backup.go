package cli

import (
	"io"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/cli/output"
)

// backupResult is what --json prints of a backup.
type backupResult struct {
	File      string       `json:"file"`
	Bytes     int64        `json:"bytes"`
	ClusterID string       `json:"cluster_id"`
	Revision  api.Revision `json:"revision"`
	// Deleted is the older backups that --keep had no room for.
	Deleted []string `json:"deleted,omitempty"`
}

// download writes a backup as it comes from the cluster, unchecked.
type download func(io.Writer) error

func newBackupCommand() *cobra.Command {
	var keep int
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the whole state, at one revision, in a file",
		Long: "Save the whole state, at one revision, in a file that only you can read. FILE appears, or is replaced,\n" +
			"only once the backup is whole, checked and on disk. --stale works on a lone survivor.\n\n" +
			"With --keep, FILE is a directory. The backup is named for its cluster and its time, and once it is on\n" +
			"disk, that cluster's oldest backups there are deleted. With - it goes to standard output, and is whole\n" +
			"only if the command exits with 0.",
		Example: "  partmap backup partmap.backup\n" +
			"  partmap backup /var/lib/partmap-backup --keep 28\n" +
			"  partmap backup - | gzip > partmap.backup.gz",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: firstArgument(cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)),
	}
	cmd.Flags().IntVar(&keep, "keep", 0, "save into a directory, and keep this `NUMBER` of backups there")
	consistency := staleFlag(cmd)
	return withClient(cmd, api.DefaultTimeout, func(c connection, args []string) (err error) {
		fetch := func(to io.Writer) error {
			bar := c.NewBar(-1, "Backing up", progressbar.OptionShowBytes(true), progressbar.OptionSetSpinnerChangeInterval(0))
			defer func() { _ = bar.Finish() }() // a bar that cannot be drawn is no failure
			return c.Backup(cmd.Context(), io.MultiWriter(to, bar), consistency()...)
		}
		var saved backupResult
		switch target := args[0]; {
		case cmd.Flags().Changed("keep"):
			saved, err = saveBackupAmong(target, keep, fetch)
		case target == "-":
			if saved, err = pipeBackup(c.Stdout, fetch); err != nil {
				return err
			}
			return output.New(c.Stderr, c.Stderr, c.JSON).Result(saved, "sent revision %d, in %d bytes", saved.Revision, saved.Bytes)
		default:
			saved, err = saveBackup(target, fetch)
		}
		if err != nil {
			return err
		}
		for _, path := range saved.Deleted {
			c.Remark("deleted %s", path)
		}
		return c.Result(saved, "%s holds revision %d, in %d bytes", saved.File, saved.Revision, saved.Bytes)
	})
}
