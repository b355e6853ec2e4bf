package cli

import (
	"bytes"
	"errors"

	"github.com/spf13/cobra"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/cli/mapfile"
	"github.com/partmap/partmap/client"
)

func newGetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "get PARTITION",
		Short:   "Print a partition's owner",
		Example: "  partmap get p7\n  partmap get p7 --json\n  partmap get p7 --at 14:02",
		Args:    cobra.ExactArgs(1),
	}
	read := pastReadFlags(cmd)
	return withClient(cmd, api.DefaultTimeout, func(c connection, args []string) error {
		record, err := c.Get(cmd.Context(), args[0], read.options()...)
		if err := read.finish(cmd.Context(), c, err); err != nil {
			return err
		}
		if record.Owner == "" && !c.JSON && read.at.Set {
			return api.Errorf(api.NotFound, "%s had no owner at revision %d; \"partmap history %[1]s\" shows when it had one", record.Partition, read.revision)
		}
		if record.Owner == "" && !c.JSON {
			return api.Errorf(api.NotFound, "%s has no owner; \"partmap set %[1]s SERVER\" gives it one", record.Partition)
		}
		if rules := rulesText(&record); rules != "" && !c.JSON {
			defer c.Remark("%s", rules) // scripts take the output for a name
		}
		return c.Result(record, "%s", record.Owner)
	})
}

func newLocateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "locate KEY",
		Short:   "Print a key's partition, and its owner",
		Example: "  partmap locate user:42 --map orders\n  partmap locate user:42 --map orders --at 14:02",
		Args:    cobra.ExactArgs(1),
	}
	read := pastReadFlags(cmd)
	return withClient(cmd, api.DefaultTimeout, func(c connection, args []string) error {
		record, err := c.Locate(cmd.Context(), args[0], read.options()...)
		if err := read.finish(cmd.Context(), c, err); err != nil {
			return err
		}
		if record.Start != nil && !c.JSON {
			defer c.Remark("Its keys are %s.", mapfile.SpanText(record))
		}
		return c.Result(record, "%s -> %s", record.Partition, mapfile.OwnerText(record.Owner))
	})
}

func newExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Write the map as a file that apply reads back",
		Example: "  partmap export > map.csv\n  partmap export --format json > map.json",
		Args:    cobra.NoArgs,
	}
	format := cmd.Flags().String("format", "csv", "csv, json, text, or kafka for a reassignment")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions([]string{"csv", "json", "text", "kafka"}, cobra.ShellCompDirectiveNoFileComp))
	read := pastReadFlags(cmd)
	return withClient(cmd, api.DefaultTimeout, func(c connection, _ []string) (err error) {
		if c.JSON && !cmd.Flags().Changed("format") {
			*format = "json"
		}
		filter, err := c.inKeyOrder(cmd.Context(), client.Filter{}, read.consistency())
		if err != nil {
			return err
		}
		records := c.List(cmd.Context(), filter, append(read.options(), client.SaveRevision(&read.revision))...)
		var file bytes.Buffer // buffered, since an export that failed halfway would look complete
		switch *format {
		case "csv":
			err = mapfile.WriteCSV(&file, records)
		case "json":
			err = mapfile.WriteJSON(&file, records, &read.revision)
		case "text":
			err = mapfile.WriteText(&file, records)
		case "kafka":
			err = mapfile.WriteKafka(&file, records)
		default:
			err = usageErrorf("there is no format %q; use csv, json, text or kafka", *format)
		}
		if errors.Is(err, mapfile.ErrCannotHold) || errors.Is(err, mapfile.ErrNotKafkas) {
			return usageError{err}
		}
		if err == nil {
			_, err = file.WriteTo(c.Stdout)
		}
		return read.finish(cmd.Context(), c, err)
	})
}
