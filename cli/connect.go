package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
	"github.com/partmap/partmap/internal/cli/contexts"
	"github.com/partmap/partmap/internal/cli/output"
)

// connection is what a command that speaks to a cluster works with.
type connection struct {
	*client.Client
	output.Printer
	mapName string
	// context is the one in force, with the flags that overrule it, or has no name.
	context contexts.Context
}

func newPrinter(cmd *cobra.Command, asJSON bool) output.Printer {
	return output.New(cmd.OutOrStdout(), cmd.ErrOrStderr(), asJSON)
}

// clientFlags are the flags of every such command.
type clientFlags struct {
	endpoints         []string
	contextName       string
	mapName           string
	timeout           time.Duration
	json              bool
	tokenFile, caFile string
	followMembers     bool // only the agent and the proxy have this flag
}

// withClient gives a command the client flags, and has it run with a connection.
func withClient(cmd *cobra.Command, timeout time.Duration, run func(c connection, args []string) error) *cobra.Command {
	return new(clientFlags).attach(cmd, timeout, run)
}

func (f *clientFlags) attach(cmd *cobra.Command, timeout time.Duration, run func(c connection, args []string) error) *cobra.Command {
	flags := cmd.Flags()
	f.addClusterFlags(flags, []string{client.DefaultEndpoint})
	flags.StringVar(&f.contextName, "context", "", "the `NAME` of a cluster, from \"partmap context add\", in place of --endpoints, --token-file and --ca-file")
	flags.StringVar(&f.mapName, "map", api.DefaultMap, "the `NAME` of the map")
	flags.DurationVar(&f.timeout, "timeout", timeout, "how long to keep trying each request, at most 1m")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	_ = cmd.RegisterFlagCompletionFunc("context", contextNames) // the flag exists
	f.addCompletions(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.followContext(flags); err != nil {
			return usageError{err}
		}
		c, err := f.connect()
		if err != nil {
			return usageError{f.blameContext(err)}
		}
		defer c.Close()
		context := contexts.Context{Name: f.contextName, Endpoints: f.endpoints, TokenFile: f.tokenFile, CAFile: f.caFile}
		return f.advise(run(connection{Client: c, Printer: newPrinter(cmd, f.json), mapName: f.mapName, context: context}, args))
	}
	return cmd
}

// addClusterFlags adds the three that a context stands in for.
func (f *clientFlags) addClusterFlags(flags *pflag.FlagSet, defaultEndpoints []string) {
	flags.StringSliceVar(&f.endpoints, "endpoints", defaultEndpoints, "the nodes to ask, as `HOST:PORT,…` or URLs")
	flags.StringVar(&f.tokenFile, "token-file", "", "a `FILE` that holds a bearer token")
	flags.StringVar(&f.caFile, "ca-file", "", "a PEM `FILE` of authorities to trust; endpoints then default to https")
}

func (f *clientFlags) connect() (*client.Client, error) {
	if f.timeout <= 0 || f.timeout > api.MaxTimeout {
		return nil, fmt.Errorf("--timeout is %v; give more than 0s, and at most 1m", f.timeout)
	}
	if len(f.endpoints) == 0 {
		return nil, errors.New("--endpoints is empty; give a node's HOST:PORT")
	}
	// Each node gets only a part of a short timeout, so that a frozen one leaves time to ask the others.
	config := client.Config{Endpoints: f.endpoints, Timeout: f.timeout, FollowMembers: f.followMembers}
	if len(f.endpoints) > 1 || f.followMembers {
		config.NodeTimeout = min(client.DefaultNodeTimeout, f.timeout/4)
	}
	if f.tokenFile != "" {
		token, err := os.ReadFile(f.tokenFile)
		if err != nil {
			return nil, fmt.Errorf("--token-file: %w", err)
		}
		config.Token = strings.TrimSpace(string(token))
	}
	if f.caFile != "" {
		var err error
		if config.TLS, err = trusting("--ca-file", f.caFile); err != nil {
			return nil, err
		}
	}
	c, err := client.New(config)
	if err != nil {
		return nil, err
	}
	return c.Map(f.mapName), nil
}

// trusting returns TLS settings that trust the authorities in a flag's file.
func trusting(flag, path string) (*tls.Config, error) {
	certificates, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	if !config.RootCAs.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("%s: %s holds no certificate; give a PEM file", flag, path)
	}
	return config, nil
}

// advise gives an error a remedy in terms of the command line.
func (f *clientFlags) advise(err error) error {
	switch {
	case errors.Is(err, client.ErrMapNotFound):
		// The node's own remedy is for those who speak HTTP.
		cause, _, _ := strings.Cut(err.Error(), ";")
		return reworded(err, "%s; \"partmap map list\" shows the maps, and \"partmap map create\" makes one", cause)
	case errors.Is(err, client.ErrLockHeld):
		cause := err.Error()[:max(strings.LastIndex(err.Error(), ";"), 0)] // a holder's name may have one too
		return reworded(err, "%s; try again later, or give a longer --wait", cmp.Or(cause, err.Error()))
	case errors.Is(err, client.ErrOutcomeUnknown):
		return fmt.Errorf("%w\nCheck \"partmap status\" for a leader, then \"partmap history\" before trying again", err)
	case client.Overloaded(err):
		return fmt.Errorf("%w\nThe cluster answered, but is too busy for this now; try again, or give a longer --timeout if it is below 1m", err)
	case errors.Is(err, client.ErrUnavailable) && f.contextName != "":
		return fmt.Errorf("%w\nCheck the endpoints of context %s, and \"partmap status\" for a leader", err, f.contextName)
	case errors.Is(err, api.Unauthenticated):
		return f.blameContext(err)
	case errors.Is(err, client.ErrUnavailable):
		return fmt.Errorf("%w\nCheck --endpoints, and \"partmap status\" for a leader", err)
	default:
		return err
	}
}

// staleFlag adds --stale, and returns what it means for a read.
func staleFlag(cmd *cobra.Command) func() []client.ReadOption {
	stale := cmd.Flags().Bool("stale", false, "answer from one node's own copy, even without a majority")
	return func() []client.ReadOption {
		if *stale {
			return []client.ReadOption{client.Stale()}
		}
		return nil
	}
}

// checkOwnerFlag refuses an empty --owner, which would mean every server.
func checkOwnerFlag(cmd *cobra.Command, owner string) error {
	if cmd.Flags().Changed("owner") {
		return api.CheckName("server", owner)
	}
	return nil
}
