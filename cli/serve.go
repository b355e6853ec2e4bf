package cli

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
	"github.com/partmap/partmap/config"
	"github.com/partmap/partmap/internal/cli/join"
	"github.com/partmap/partmap/server"
)

func newServeCommand() *cobra.Command {
	node := newNodeFlags()
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run one node",
		Long: "Run one node until SIGTERM or Ctrl-C. Without --cluster or --join it is a durable cluster of one.\n\n" +
			"Give every founder the same --cluster, and a later node --join. Both matter only while the data\n" +
			"directory is empty, so the same command line serves every restart. Given both, the node joins\n" +
			"if a cluster is running that has no member of its name, and is otherwise a founder.",
		Example: "  partmap serve\n" +
			"  partmap serve --name B --listen 127.0.0.1:7410 --cluster A=127.0.0.1:7401,B=127.0.0.1:7411,C=127.0.0.1:7421\n" +
			"  partmap serve --name D --listen 127.0.0.1:7430 --peer-listen 127.0.0.1:7431 --join 127.0.0.1:7400\n" +
			"  partmap serve --config /etc/partmap/partmap.yaml",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := node.readConfig(cmd.Flags()); err != nil {
				return err
			}
			defer runAsService()()
			err := node.logs.withLogger(cmd.ErrOrStderr(), func(logger *slog.Logger) error {
				return serve(cmd.Context(), node.settings, node.joining, logger)
			})
			if server.NoLongerAMember(err) {
				return statusError{err, int(node.removedStatus)}
			}
			return err
		},
	}
	node.addTo(cmd.Flags())
	return cmd
}

// nodeFlags are a node's settings, which serve and restore read alike.
type nodeFlags struct {
	configFile    string
	settings      config.Settings
	joining       clientFlags
	logs          logFlags
	removedStatus uint8
}

func newNodeFlags() *nodeFlags {
	return &nodeFlags{settings: config.Defaults(), joining: clientFlags{timeout: join.RequestTimeout}}
}

func (n *nodeFlags) readConfig(flags *pflag.FlagSet) error {
	if n.configFile == "" {
		return nil
	}
	return readConfigFile(n.configFile, flags)
}

func (n *nodeFlags) addTo(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&n.configFile, "config", "", "a YAML `FILE` with these flags' names as keys; flags and variables beat it")
	flags.StringVar(&n.settings.Name, "name", n.settings.Name, "this node's `NAME`")
	flags.StringVar(&n.settings.DataDir, "data-dir", "", "the `DIR` that holds its data (default "+config.DefaultDataRoot+"/NAME)")
	flags.StringVar(&n.settings.Cluster, "cluster", "", "the founders' peer addresses, as `A=HOST:PORT,B=...`")
	flags.StringSliceVar(&n.settings.Join, "join", nil, "client addresses of a running cluster to join, as `HOST:PORT,...` or URLs")
	flags.DurationVar(&n.settings.JoinTimeout, "join-timeout", n.settings.JoinTimeout, "how long to wait for that cluster")
	flags.StringVar(&n.joining.tokenFile, "token-file", "", "a `FILE` that holds an admin token, for --join")
	flags.StringVar(&n.joining.caFile, "ca-file", "", "a PEM `FILE` of authorities to trust for --join, which then defaults to https")
	flags.StringVar(&n.settings.Listen, "listen", n.settings.Listen, "the `HOST:PORT` on which it serves clients")
	flags.StringVar(&n.settings.PeerListen, "peer-listen", "", "the `HOST:PORT` on which it serves other nodes (default: from --cluster, or "+config.DefaultPeerListen+")")
	flags.StringVar(&n.settings.Advertise, "advertise", "", "the `HOST:PORT` at which clients reach it (default: from --listen)")
	flags.StringVar(&n.settings.PeerAdvertise, "peer-advertise", "", "the `HOST:PORT` at which other nodes reach it (default: from --cluster or --peer-listen)")
	flags.StringVar(&n.settings.Zone, "zone", "", "its `ZONE`, such as a rack, for warnings about what fails together")
	flags.DurationVar(&n.settings.ElectionTimeout, "election-timeout", n.settings.ElectionTimeout, "the longest that a leader may fail to lead; one that is wholly silent is replaced after half of it")
	flags.IntVar(&n.settings.SnapshotEvery, "snapshot-every", n.settings.SnapshotEvery, "cut the log after this many `ENTRIES`")
	flags.IntVar(&n.settings.HistoryLimit, "history-limit", n.settings.HistoryLimit, "keep this many partition `CHANGES` in history")
	flags.IntVar(&n.settings.MetricsMaps, "metrics-maps", n.settings.MetricsMaps, "give this many `MAPS` metrics of their own, troubled ones first, and sum the rest; 0 means all")
	flags.StringVar(&n.settings.TLSCert, "tls-cert", "", "a PEM `FILE` with the certificate shown to clients, read again when it changes")
	flags.StringVar(&n.settings.TLSKey, "tls-key", "", "a PEM `FILE` with that certificate's key")
	flags.StringVar(&n.settings.AuthFile, "auth-file", "", "the `FILE` of tokens from \"partmap token create\", read again when it changes")
	flags.StringVar(&n.settings.ClusterKey, "cluster-key", "", "the `FILE` from \"partmap keygen\" that all nodes share")
	flags.BoolVar(&n.settings.Insecure, "insecure", false, "allow addresses beyond loopback without the four above")
	flags.Uint8Var(&n.removedStatus, "removed-status", exitFailed, "the exit `STATUS` of a node that is no longer a member, so that it is not restarted")
	n.logs.addTo(flags, "node")
}

func serve(ctx context.Context, settings config.Settings, joining clientFlags, logger *slog.Logger) error {
	cfg, err := settings.Resolve()
	if err != nil {
		return usageErrorf("%s", err)
	}
	defer tuneGC()()
	options := server.Options{Logger: logger, Version: version()}
	if len(cfg.Join) > 0 {
		joiner := join.Joiner{Node: cfg, Connect: joining.connectToJoin, Logger: logger.With("node", cfg.Name)}
		options.Join = func(self server.Applicant) (*api.Joined, error) { return joiner.Join(ctx, self) }
	}
	node, err := server.StartContext(ctx, cfg, options)
	switch {
	case err == nil:
		return node.Wait(ctx)
	case errors.Is(err, context.Canceled):
		return nil // stopped while it waited to join, or for the other founders
	}
	return err
}

// connectToJoin reads the token and the authorities only when the node has to
// join, so that a restart needs neither those files nor the cluster.
func (f *clientFlags) connectToJoin(endpoints ...string) (*client.Client, error) {
	f.endpoints = endpoints
	c, err := f.connect()
	if err != nil {
		return nil, usageErrorf("--join: %w", err)
	}
	return c, nil
}
