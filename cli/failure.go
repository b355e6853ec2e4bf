package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/cli/output"
)

// The codes of the failures that are no problem of the API's.
const (
	codeUsage       api.Code = "usage"
	codeUnavailable api.Code = "unavailable"
	codeFailed      api.Code = "failed"
)

// failure is an error as --json prints it: the API's problem, if there is one, in the command's words.
type failure struct {
	Code       api.Code `json:"code"`
	Detail     string   `json:"detail"`
	ExitStatus int      `json:"exit_status"`
	*api.Problem
}

func failureOf(err error) failure {
	f := failure{Code: codeFailed, Detail: err.Error(), ExitStatus: exitStatus(err)}
	problem, refused := errors.AsType[*api.Problem](err)
	switch {
	// These two sum up several attempts, so what one node said would mislead.
	case f.ExitStatus == exitOutcomeUnknown:
		f.Code = api.OutcomeUnknown
	case f.ExitStatus == exitUnavailable:
		f.Code = codeUnavailable
	case refused:
		f.Code, f.Problem = problem.Code, problem
	case f.ExitStatus == exitUsage:
		f.Code = codeUsage
	}
	return f
}

// printFailure uses standard error for JSON too, since a command may have printed a result before it failed.
func printFailure(stderr io.Writer, err error, asJSON bool) {
	if asJSON && output.New(stderr, stderr, true).PrintJSON(failureOf(err)) == nil {
		return
	}
	fmt.Fprintf(stderr, "partmap: %s\n", output.PrintableLines(err.Error()))
}

// wantsJSON reports whether --json was given, even on a command line that could not be parsed as far as that.
func wantsJSON(cmd *cobra.Command, args []string, parsed bool) bool {
	flags := cmd.Flags()
	if !parsed {
		flags = pflag.NewFlagSet("", pflag.ContinueOnError)
		flags.ParseErrorsAllowlist.UnknownFlags = true
		flags.SetOutput(io.Discard)
		flags.Bool("json", false, "")
		_, _ = flags.Parse(args), readVariables(flags) // whatever is wrong with them is the error to be printed
	}
	asJSON, _ := flags.GetBool("json") // false if there is no such flag
	return asJSON
}

// reworded returns the problem behind an error with another detail, and all its other fields.
func reworded(err error, format string, args ...any) error {
	problem, ok := errors.AsType[*api.Problem](err)
	if !ok {
		return err
	}
	changed := *problem
	changed.Detail = fmt.Sprintf(format, args...)
	return &changed
}
