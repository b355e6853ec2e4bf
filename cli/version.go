package cli

import (
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// stampedVersion is set by a release build:
//
//	-ldflags "-X github.com/partmap/partmap/cli.stampedVersion=v1.2.3"
var stampedVersion string

func version() string {
	if stampedVersion != "" {
		return stampedVersion
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "partmap", version())
			return err
		},
	}
}
