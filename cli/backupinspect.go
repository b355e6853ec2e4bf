package cli

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/cli/output"
	"github.com/partmap/partmap/server"
)

// inspection is what --json prints of a backup that was checked.
type inspection struct {
	backupResult
	Time time.Time      `json:"time"`
	Maps []inspectedMap `json:"maps"`
}

type inspectedMap struct {
	Name       string `json:"name"`
	Partitions int    `json:"partitions"`
}

func newInspectCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Check a backup, and say what it holds",
		Long: "Check a backup, and say what it holds. It needs no cluster. The check is a trial restore into a temporary\n" +
			"directory, so a backup that passes is one that this version restores. With - it reads standard input.",
		Example: "  partmap inspect monday.backup\n  gunzip < monday.backup.gz | partmap inspect -",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in, source := cmd.InOrStdin(), "standard input"
			if args[0] != "-" {
				file, err := os.Open(args[0])
				if err != nil {
					return usageError{err}
				}
				defer file.Close()
				in, source = file, args[0]
			}
			if file, ok := in.(*os.File); ok && isTerminalFile(file) {
				return usageErrorf("a backup cannot come from a terminal; pipe one in, or name a file")
			}
			found, err := inspect(cmd.Context(), in)
			if err != nil {
				return fmt.Errorf("%s did not pass: %w", source, err)
			}
			found.File = args[0]
			return found.print(newPrinter(cmd, asJSON))
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func inspect(ctx context.Context, in io.Reader) (inspection, error) {
	counted := &countedReader{Reader: interruptible{in, ctx}}
	buffered := bufio.NewReader(counted)
	if program := decompressorOf(buffered); program != "" {
		return inspection{}, usageErrorf(`it is compressed; run "%s < FILE | partmap inspect -"`, program)
	}
	header, maps, err := server.TryRestore(buffered)
	found := inspection{backupResult: backupResult{Bytes: counted.bytes, ClusterID: header.ClusterID, Revision: api.Revision(header.Revision)}, Time: header.Time}
	for _, m := range maps {
		found.Maps = append(found.Maps, inspectedMap{m.Name, m.Count})
	}
	return found, err
}

// decompressorOf names the program that unpacks the input, if it is compressed.
func decompressorOf(in *bufio.Reader) string {
	start, _ := in.Peek(4) // the next read meets the same end
	for magic, program := range map[string]string{"\x1f\x8b": "gunzip", "\x28\xb5\x2f\xfd": "unzstd", "\xfd7zX": "unxz", "BZh": "bunzip2"} {
		if bytes.HasPrefix(start, []byte(magic)) {
			return program
		}
	}
	return ""
}

func (i inspection) print(p output.Printer) error {
	if p.JSON {
		return p.PrintJSON(i)
	}
	table := output.NewTable("MAP", "PARTITIONS")
	for _, m := range i.Maps {
		table.Add(m.Name, output.Decimal(m.Partitions))
	}
	if err := p.Result(nil, "a whole backup of cluster %s: revision %d of %s, in %d bytes", i.ClusterID, i.Revision, i.Time.Format(time.RFC3339), i.Bytes); err != nil {
		return err
	}
	return p.PrintTable(table)
}
