package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// The annotations of a flag.
const (
	ownVariable  = "variable"      // its usual variable means something else to another command
	fromVariable = "from variable" // the command line left it out, and its variable has set it
)

func variableOf(flag string) string {
	return "PARTMAP_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// readVariables gives each flag that the command line left out the value of
// its variable. Such a flag then counts as changed.
func readVariables(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := variableOf(flag.Name)
		if own := flag.Annotations[ownVariable]; own != nil {
			name = own[0]
		}
		value := os.Getenv(name)
		if err != nil || flag.Changed || value == "" || flag.Name == "help" {
			return
		}
		if invalid := flags.Set(flag.Name, value); invalid != nil {
			err = fmt.Errorf("%s: %w", name, invalid)
		}
		_ = flags.SetAnnotation(flag.Name, fromVariable, []string{name}) // the flag exists
	})
	return err
}

// onCommandLine reports whether a flag was given there, and not by its variable.
func onCommandLine(flags *pflag.FlagSet, name string) bool {
	return flags.Changed(name) && flags.Lookup(name).Annotations[fromVariable] == nil
}
