package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// newGroup returns a command that only holds others.
func newGroup(name, short string, commands ...*cobra.Command) *cobra.Command {
	var names []string
	for _, command := range commands {
		names = append(names, command.Name())
	}
	group := &cobra.Command{
		Use:   name + " " + strings.Join(names, "|"),
		Short: short,
		Args:  noUnknownCommand,
		// It runs only if its command is missing or misspelt, and the flags were meant for that.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(*cobra.Command, []string) error {
			return usageErrorf("%s needs a command: %s", name, oneOf(names))
		},
	}
	// An unknown flag would take the command after it for its value.
	group.Flags().Bool("json", false, "print JSON")
	group.Flags().Lookup("json").Hidden = true
	group.AddCommand(commands...)
	return group
}

// oneOf returns "a, b or c".
func oneOf(names []string) string {
	last := len(names) - 1
	if last < 1 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// noUnknownCommand checks the arguments of a command that takes none but its subcommands.
func noUnknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, command := range cmd.Commands() {
		names = append(append(names, command.Name()), command.Aliases...)
	}
	return fmt.Errorf("unknown command %q for %q%s", args[0], cmd.CommandPath(), didYouMean(args[0], names))
}

// didYouMean suggests the name that is one slip away from a word, or else those that begin with it.
func didYouMean(word string, names []string) string {
	meant := []string{nearName(word, names)}
	if meant[0] == "" {
		meant = slices.DeleteFunc(names, func(name string) bool { return word == "" || word == name || !strings.HasPrefix(name, word) })
	}
	if len(meant) == 0 {
		return ""
	}
	return ". Did you mean " + oneOf(meant) + "?"
}

// blameCommandFirst is for the error of a flag, which a misspelt subcommand before it may well have had.
func blameCommandFirst(cmd *cobra.Command, err error) error {
	if before := cmd.Flags().Args(); cmd.HasSubCommands() && len(before) > 0 {
		return cmp.Or(cmd.ValidateArgs(before), err)
	}
	return err
}
