package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/partmap/partmap/internal/cli/contexts"
)

// followContext fills in the endpoints and the files from a context, if one is in force.
// A token goes only where it was meant to, so a context is mixed with nothing but
// the flags beside --context: a variable may be left over from another cluster.
func (f *clientFlags) followContext(flags *pflag.FlagSet) error {
	byFlag := onCommandLine(flags, "context")
	switch {
	case byFlag && onCommandLine(flags, "endpoints"):
		return errors.New("--context and --endpoints each name a cluster; leave one out")
	case byFlag && f.contextName == "":
		return errors.New(`--context is empty; "partmap context list" shows the names`)
	case onCommandLine(flags, "endpoints"), f.contextName == "" && flags.Changed("endpoints"):
		f.contextName = ""
		return nil
	}
	file, err := contexts.Read(contexts.Path())
	if f.contextName == "" {
		f.contextName = file.Current
	}
	if err != nil || f.contextName == "" {
		return err
	}
	context, err := file.Find(f.contextName)
	if err != nil {
		return err
	}
	if !byFlag {
		if err := checkUnmixed(flags, context.Name); err != nil {
			return err
		}
	}
	f.endpoints = context.Endpoints
	if !onCommandLine(flags, "token-file") {
		f.tokenFile = context.TokenFile
	}
	if !onCommandLine(flags, "ca-file") {
		f.caFile = context.CAFile
	}
	return nil
}

// checkUnmixed is for a context that the command line does not name.
func checkUnmixed(flags *pflag.FlagSet, context string) error {
	chosen := "the current context is " + context
	if flags.Changed("context") {
		chosen = variableOf("context") + " is " + context
	}
	for _, name := range []string{"endpoints", "token-file", "ca-file"} {
		if onCommandLine(flags, name) {
			return fmt.Errorf("%s, but --%s may be another cluster's; say which it is for, with --context or --endpoints", chosen, name)
		} else if flags.Changed(name) {
			return fmt.Errorf("%s, but %s may be another cluster's; unset it, or choose with --context or --endpoints", chosen, variableOf(name))
		}
	}
	return nil
}

// environment is for the user's script, whose partmap commands must reach this cluster, whichever context is current.
func (c connection) environment() []string {
	if c.context.Name == "" {
		return os.Environ()
	}
	return append(os.Environ(), variableOf("context")+"="+c.context.Name, variableOf("endpoints")+"=", variableOf("token-file")+"=", variableOf("ca-file")+"=")
}

// blameContext says where the settings came from, in an error that they may have caused.
func (f *clientFlags) blameContext(err error) error {
	if f.contextName == "" {
		return err
	}
	return fmt.Errorf("context %s: %w", f.contextName, err)
}
